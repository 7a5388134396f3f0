/* Builds a graph, plans it, places it, and hands its output over as DLPack.
 *
 *   cc plan_in_c.c $(pkg-config --cflags --libs arenaplan)
 */

#include <arenaplan/arenaplan.h>
#include <stdio.h>
#include <stdlib.h>

static void must(arenaplan_status status) {
  if (status == ARENAPLAN_OK) return;
  fprintf(stderr, "error: %s\n", arenaplan_last_error());
  exit(1);
}

/* x -> hidden -> y, of 256 floats each. */
static arenaplan_graph* build_graph(void) {
  const int64_t shape[] = {256};
  const char* const names[] = {"x", "hidden", "y"};
  const int roles[] = {ARENAPLAN_ROLE_INPUT, ARENAPLAN_ROLE_TEMPORARY, ARENAPLAN_ROLE_OUTPUT};
  uint32_t ids[3];
  arenaplan_graph* graph;
  must(arenaplan_graph_create(&graph));
  for (int i = 0; i < 3; ++i) {
    const arenaplan_tensor_spec tensor = {.struct_size = sizeof tensor,
                                          .name = names[i],
                                          .dtype = "float32",
                                          .shape = shape,
                                          .rank = 1,
                                          .role = roles[i],
                                          .overwritable = i == 0};
    must(arenaplan_graph_add_tensor(graph, &tensor, &ids[i]));
  }
  for (int i = 1; i < 3; ++i) {
    const arenaplan_op_spec op = {.struct_size = sizeof op,
                                  .name = names[i],
                                  .inputs = {&ids[i - 1], 1},
                                  .outputs = {&ids[i], 1}};
    must(arenaplan_graph_add_op(graph, &op, NULL));
  }
  return graph;
}

int main(void) {
  arenaplan_graph* graph = build_graph();
  arenaplan_plan* plan;
  arenaplan_arena_info arena = {.struct_size = sizeof arena};
  must(arenaplan_plan_graph(graph, NULL, &plan));
  must(arenaplan_plan_arena(plan, 0, &arena));
  printf("%lld bytes on %s\n", (long long)arena.bytes, arena.device);

  arenaplan_memory* memory;
  arenaplan_tensor* y;
  struct DLManagedTensorVersioned* exported;
  must(arenaplan_memory_create(plan, NULL, &memory));
  must(arenaplan_memory_tensor(memory, "forward", "y", &y));
  must(arenaplan_dlpack_export(y, &exported));

  arenaplan_tensor_destroy(y);
  arenaplan_memory_destroy(memory);
  arenaplan_plan_destroy(plan);
  arenaplan_graph_destroy(graph);
  must(arenaplan_dlpack_free(&exported)); /* The arena has lasted until here. */
  return 0;
}
