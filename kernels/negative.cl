// The photographic negative of ARGB pixels.
kernel void negative(global const uint *frame, global uint *result) {
    size_t i = get_global_id(0);
    result[i] = frame[i] ^ 0x00ffffffu;
}
