#include "hazard/dependences.h"

#include "hazard/distance.h"

// Memory spaces are treated as registers that loads read and stores write.
enum { GLOBAL_MEMORY = LOCATION_COUNT, SHARED_MEMORY, LOCAL_MEMORY, RESOURCES };
enum { NO_NODE = UINT16_MAX };

typedef struct {
    uint16_t node;
    int32_t previous;
} Reader;

typedef struct {
    Arena *arena;
    Graph *graph;
    unsigned node;
    uint16_t writer[RESOURCES];
    int32_t last_reader[RESOURCES]; // since that writer; indexes `readers`, or is -1
    VEC(Reader) readers;
    uint16_t linked_to[MAX_REGION]; // the latest node that depends on each
} Builder;

static unsigned edge_cycles(const Graph *graph, unsigned from, unsigned to) {
    const Timing *earlier = &graph->timings[from], *later = &graph->timings[to];
    unsigned cycles = required_distance(graph->arch, earlier, later, DISTANCE_SAFE).cycles;
    for (unsigned i = 0; i < earlier->write_count; i++)
        if (uses_location(later->reads, later->read_count, earlier->writes[i].location) ||
            (!in_order(earlier, later, EVENT_WRITE) &&
             uses_location(later->writes, later->write_count, earlier->writes[i].location)))
            return MAX(cycles, earlier->traits.typical_cycles);
    if (earlier->traits.asynchronous && earlier->read_filter & later->write_filter &&
        !in_order(earlier, later, EVENT_READ))
        return MAX(cycles, TYPICAL_READ_CYCLES);
    return cycles;
}

static void depend_on(Builder *builder, unsigned from) {
    if (from == NO_NODE || from == builder->node || builder->linked_to[from] == builder->node)
        return;
    builder->linked_to[from] = builder->node;
    VEC_PUSH(builder->arena, &builder->graph->edges,
             (Dependence){from, edge_cycles(builder->graph, from, builder->node)});
}

static void read_resource(Builder *builder, unsigned resource) {
    depend_on(builder, builder->writer[resource]);
    VEC_PUSH(builder->arena, &builder->readers, (Reader){builder->node, builder->last_reader[resource]});
    builder->last_reader[resource] = (int32_t)builder->readers.count - 1;
}

static void write_resource(Builder *builder, unsigned resource) {
    depend_on(builder, builder->writer[resource]);
    for (int32_t at = builder->last_reader[resource]; at >= 0; at = builder->readers.items[at].previous)
        depend_on(builder, builder->readers.items[at].node);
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
    Builder builder;
    builder.arena = arena;
    builder.graph = graph;
    memset(&builder.readers, 0, sizeof builder.readers);
    memset(builder.writer, 0xff, sizeof builder.writer);
    memset(builder.last_reader, 0xff, sizeof builder.last_reader);
    memset(builder.linked_to, 0xff, graph->count * sizeof *builder.linked_to);
    memset(&graph->edges, 0, sizeof graph->edges);
    for (builder.node = 0; builder.node < graph->count; builder.node++) {
        graph->starts[builder.node] = graph->edges.count;
        add_node(&builder);
    }
    graph->starts[graph->count] = graph->edges.count;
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

void clock_issue(const Graph *graph, Clock *clock, unsigned node, uint32_t ready) {
    const Timing *timing = &graph->timings[node];
    uint32_t time = clock->issue[node] = earliest_issue(clock, timing, ready);
    clock->now = time + MAX(timing->traits.least_stall, 1);
    clock->port_free[timing->traits.issue_port] = time + timing->traits.issue_cycles;
    if (timing->write_count)
        clock->last_result = MAX(clock->last_result, time + timing->traits.typical_cycles);
}
