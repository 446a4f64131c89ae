// Ranges of offsets in a host file.
#pragma once

#include "cubin/elf_file.h"

typedef struct {
    uint64_t start, end;
} Span;
typedef VEC(Span) Spans;

static inline uint64_t span_size(Span span) {
    return span.end - span.start;
}

static inline bool span_holds(Span span, uint64_t offset) {
    return offset >= span.start && offset < span.end;
}

static inline bool spans_overlap(Span a, Span b) {
    return MAX(a.start, b.start) < MIN(a.end, b.end);
}

static inline Span section_span(const ElfSection *section) {
    return (Span){section->header.sh_offset, section->header.sh_offset + section->data.size};
}

static inline Span segment_span(const Elf64_Phdr *segment) {
    return (Span){segment->p_offset, segment->p_offset + segment->p_filesz};
}

// The loadable segment that holds all of it, or NULL.
static inline const Elf64_Phdr *segment_holding(const ElfFile *file, Span span) {
    VEC_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && span_holds(segment_span(segment), span.start) &&
            span.end <= segment_span(segment).end)
            return segment;
    return NULL;
}

// The first section in the file that starts at `offset` or later, and is not empty; or NULL.
static inline const ElfSection *section_from(const ElfFile *file, uint64_t offset) {
    const ElfSection *first = NULL;
    VEC_EACH (section, &file->sections)
        if (section->data.size && section->header.sh_offset >= offset &&
            (!first || section->header.sh_offset < first->header.sh_offset))
            first = section;
    return first;
}
