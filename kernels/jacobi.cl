// One Jacobi sweep for Laplace's equation. Both grids have a border of one cell, which is left alone.
kernel void jacobi(global const float *restrict before, global float *restrict after, uint pitch) {
    size_t cell = (get_global_id(1) + 1) * pitch + get_global_id(0) + 1;
    after[cell] =
        0.25f * (before[cell - 1] + before[cell + 1] + before[cell - pitch] + before[cell + pitch]);
}
