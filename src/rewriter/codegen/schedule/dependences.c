#include "rewriter/codegen/schedule/dependences.h"

#include "timing/distance.h"

// Memory spaces are treated as registers that loads read and stores write.
enum { GLOBAL_MEMORY = LOCATION_COUNT, SHARED_MEMORY, LOCAL_MEMORY, RESOURCES };
enum { NO_NODE = MAX_REGION, USUAL_EDGES = 4 };

typedef struct {
    uint16_t node;
    int32_t previous;
} Reader;

typedef struct {
    Graph *graph;
    unsigned node;
    Dependence *next_edge; // there is room for one from each earlier node, and one more
    Reader *readers;       // likewise for all reads
    int32_t reader_count;
    uint16_t writer[RESOURCES];
    int32_t last_reader[RESOURCES];     // since that writer; indexes `readers`, or is -1
    uint16_t linked_to[MAX_REGION + 1]; // the latest node that depends on each
} Builder;

// An estimate of how long a barrier would hold the later instruction up.
static unsigned barrier_cycles(const Timing *earlier, const Timing *later) {
    if (!earlier->traits.typical_cycles && !earlier->traits.asynchronous)
        return 0;
    for (unsigned i = 0; i < earlier->write_count; i++)
        if (reads_location(later, earlier->writes[i].location) ||
            (!in_order(earlier, later, EVENT_WRITE) && writes_location(later, earlier->writes[i].location)))
            return earlier->traits.typical_cycles;
    if (earlier->traits.asynchronous && earlier->read_filter & later->write_filter &&
        !in_order(earlier, later, EVENT_READ))
        return TYPICAL_READ_CYCLES;
    return 0;
}

static unsigned edge_cycles(const Graph *graph, unsigned from, unsigned to) {
    const Timing *earlier = &graph->timings[from], *later = &graph->timings[to];
    unsigned cycles = barrier_cycles(earlier, later);
    unsigned fixed = required_distance(graph->arch, earlier, later, DISTANCE_SAFE).cycles;
    return MAX(cycles, fixed);
}

static void depend_on(Builder *builder, unsigned from) {
    *builder->next_edge = (Dependence){.from = from, .to = builder->node};
    builder->next_edge += builder->linked_to[from] != builder->node;
    builder->linked_to[from] = builder->node;
}

static void read_resource(Builder *builder, unsigned resource) {
    depend_on(builder, builder->writer[resource]);
    builder->readers[builder->reader_count] = (Reader){builder->node, builder->last_reader[resource]};
    builder->last_reader[resource] = builder->reader_count++;
}

static void write_resource(Builder *builder, unsigned resource) {
    depend_on(builder, builder->writer[resource]);
    for (int32_t at = builder->last_reader[resource]; at >= 0; at = builder->readers[at].previous)
        depend_on(builder, builder->readers[at].node);
    builder->last_reader[resource] = -1;
    builder->writer[resource] = builder->node;
}

// Shared accesses all keep their order: the code does not say which of them were volatile.
static void order_memory(Builder *builder, const Instruction *instruction) {
    void (*access)(Builder *, unsigned) =
        instruction->form->unit == UNIT_LOAD ? read_resource : write_resource;
    switch (instruction->opcode) {
    case OP_LDG:
    case OP_STG:
        if (!has_modifier(instruction, MOD_CONSTANT))
            access(builder, GLOBAL_MEMORY);
        break;
    case OP_LDL:
    case OP_STL:
        // A last-use load gives up its data.
        (has_modifier(instruction, MOD_LU) ? write_resource : access)(builder, LOCAL_MEMORY);
        break;
    case OP_LDS:
    case OP_STS:
        write_resource(builder, SHARED_MEMORY);
        break;
    default:
        access(builder, GLOBAL_MEMORY);
        access(builder, LOCAL_MEMORY);
        write_resource(builder, SHARED_MEMORY);
    }
}

static void add_node(Builder *builder) {
    const Timing *timing = &builder->graph->timings[builder->node];
    const Instruction *instruction = &builder->graph->code[builder->node];
    // So that it gets no edge from itself, or from a writer that is not there.
    builder->linked_to[builder->node] = builder->linked_to[NO_NODE] = builder->node;
    for (unsigned i = 0; i < timing->read_count; i++)
        read_resource(builder, timing->reads[i].location);
    for (unsigned i = 0; i < timing->write_count; i++) {
        write_resource(builder, timing->writes[i].location);
        if (timing->writes[i].location == STACK_POINTER)
            write_resource(builder, LOCAL_MEMORY);
    }
    unsigned unit = instruction->form ? instruction->form->unit : UNIT_SYSTEM;
    if (unit == UNIT_LOAD || unit == UNIT_STORE)
        order_memory(builder, instruction);
    if (unit == UNIT_WARP) // programs rely on shuffles and votes to keep a warp's shared accesses in step
        write_resource(builder, SHARED_MEMORY);
}

void graph_build(Arena *arena, Graph *graph) {
    size_t reads = 0;
    for (unsigned node = 0; node < graph->count; node++)
        reads += graph->timings[node].read_count + RESOURCES - GLOBAL_MEMORY;
    Builder builder;
    builder.graph = graph;
    builder.readers = NEW_RAW(arena, Reader, reads);
    builder.reader_count = 0;
    for (unsigned resource = 0; resource < RESOURCES; resource++)
        builder.writer[resource] = NO_NODE;
    memset(builder.last_reader, 0xff, sizeof builder.last_reader);
    memset(&graph->edges, 0, sizeof graph->edges);
    VEC_RESERVE(arena, &graph->edges, USUAL_EDGES * (size_t)graph->count);
    for (builder.node = 0; builder.node < graph->count; builder.node++) {
        graph->starts[builder.node] = graph->edges.count;
        VEC_RESERVE(arena, &graph->edges, builder.node + 1);
        builder.next_edge = graph->edges.items + graph->edges.count;
        add_node(&builder);
        graph->edges.count = builder.next_edge - graph->edges.items;
    }
    graph->starts[graph->count] = graph->edges.count;
    VEC_EACH (edge, &graph->edges)
        edge->cycles = edge_cycles(graph, edge->from, edge->to);
}

void clock_start(Clock *clock) {
    memset(clock, 0, offsetof(Clock, issue));
}

uint32_t operands_ready(const Graph *graph, const Clock *clock, unsigned node) {
    uint32_t ready = 0;
    for (uint32_t edge = graph->starts[node]; edge < graph->starts[node + 1]; edge++)
        ready = MAX(ready, clock->issue[graph->edges.items[edge].from] + graph->edges.items[edge].cycles);
    return ready;
}
