/* The arena's size comes from the plan that the build has just made. */

#include <stdio.h>

#include "net.h"

static unsigned char arena[NET_TENSOR_ARENA_BYTES]
    __attribute__((aligned(NET_TENSOR_ARENA_ALIGNMENT)));

int main(void) {
  printf("%lu bytes at %p\n", (unsigned long)sizeof arena, (void*)arena);
  return 0;
}
