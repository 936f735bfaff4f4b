// Under SOCL, four cells are tasks of their own, but all write one buffer, so StarPU runs them in turn under any scheduler.
// Right answer: that buffer and its line. Fixed: a buffer for each cell. `one` keeps the context and the queue on one device.
// Set SOCL up as in tests/corpus/with_socl.sh.
#include "../case.h"
enum { CELLS = 4, ITEMS = 1 << 14 };
int main(int argc, char **argv) {
  fixed = argc > 1 && !strcmp(argv[1], "fixed");
  int one = argc > 1 && !strcmp(argv[1], "one");
  cl_platform_id platforms[8], socl = NULL;
  cl_device_id devices[8];
  cl_uint count;
  char name[128];
  OK(clGetPlatformIDs(8, platforms, &count));
  while (count--)
    if (!clGetPlatformInfo(platforms[count], CL_PLATFORM_NAME, sizeof name, name, NULL) && strstr(name, "SOCL")) socl = platforms[count];
  OK(socl ? clGetDeviceIDs(socl, CL_DEVICE_TYPE_ALL, 8, devices, &count) : CL_INVALID_PLATFORM);
  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)socl, 0};
  context = clCreateContext(properties, one ? 1 : count, devices, NULL, NULL, &status);
  queue = clCreateCommandQueue(context, one ? devices[0] : NULL, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status);
  program = build("kernel void volume(global float *state, int from) { int i = from + get_global_id(0); float x = state[i];\n"
                  "  for (int k = 0; k < 400; k++) x = x * x * 0.25f + 0.1f; state[i] = x; }");
  static float zeros[CELLS * ITEMS];
  cl_mem state[CELLS];
  for (int cell = 0; cell < CELLS; cell++) {
    state[cell] = cell && !fixed ? state[0] : new_buffer(sizeof zeros);
    OK(clEnqueueWriteBuffer(queue, state[cell], CL_TRUE, 0, sizeof zeros, zeros, 0, NULL, NULL));
  }
  cl_kernel volume = new_kernel("volume", state[0]);
  double begin = 0;
  for (int step = -2; step < 20; step++) {
    if (!step) begin = now_ms();
    cl_event done[CELLS];
    for (int cell = 0, from = 0; cell < CELLS; cell++, from += ITEMS) {
      ARG(volume, 0, state[cell]);
      ARG(volume, 1, from);
      launch(queue, volume, ITEMS, &done[cell]);
    }
    OK(clWaitForEvents(CELLS, done));
    for (int cell = 0; cell < CELLS; cell++) clReleaseEvent(done[cell]);
  }
  printf("%.1f\n", now_ms() - begin);
}
