#ifndef REAL
#error REAL is not defined: build with -DREAL=float
#endif

// The midpoint rule for 4 / (1 + x * x), whose integral from 0 to 1 is pi.
// Each work-item covers one of `slices` slices in `steps` steps.
kernel void integrate(global float *areas, uint first_slice, uint slices, uint steps) {
    size_t i = get_global_id(0);
    REAL sum = 0;
    for (uint step = 0; step < steps; step++) {
        REAL x = (first_slice + i + (step + 0.5f) / steps) / slices;
        sum += 4 / (1 + x * x);
    }
    areas[i] = sum / steps / slices;
}
