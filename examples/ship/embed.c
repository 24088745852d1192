/* Prints the start of a sentence's embedding, given its tokens. It needs no Python to run.
 *
 *   python export_embedder.py
 *   lamina build embedder.pt2 -o libembedder.so --prefix embedder_
 *   cc embed.c -I. ./libembedder.so -o embed
 *   ./embed 101 7592 2088 102
 */

#include <stdio.h>
#include <stdlib.h>

#include "libembedder.h"

int main(int argc, char **argv) {
  int64_t length = argc - 1, *tokens = malloc(argc * sizeof *tokens);
  for (int i = 0; i < length; i++) tokens[i] = atoll(argv[i + 1]);

  lamina_memref_2d_i64 ids = {tokens, tokens, 0, {1, length}, {length, 1}};
  lamina_memref_2d_f32 embedding;
  lamina_error error;
  int status = embedder_lamina_try_forward(&embedding, &ids, &error);
  free(tokens);
  if (status) {
    fprintf(stderr, "%s\n", error.message);
    return 1;
  }

  const float *x = embedding.aligned + embedding.offset;
  printf("%.4f %.4f %.4f %.4f\n", x[0], x[1], x[2], x[3]);
  free(embedding.allocated);
  return 0;
}
