// Escape times in 4.12 fixed point, so that every device gives the same picture.
// Rows are stored interlaced, so any run of them is about as much work as any other.
// The first row is an argument, because PoCL 5 aborts when a kernel runs with and without a global
// offset at once.
kernel void mandelbrot(global uint *picture, uint side, uint limit, uint first_row) {
    uint column = get_global_id(0), row = first_row + get_global_id(1);
    int real = (int)(column * 12288 / side) - 8192;
    int imaginary = (int)(row * 97 % side * 12288 / side) - 6144;
    int x = 0, y = 0;
    uint steps = 0;
    for (; steps < limit && abs(x) <= 8192 && abs(y) <= 8192; steps++) {
        int next_x = ((x * x - y * y) >> 12) + real;
        y = ((x * y) >> 11) + imaginary;
        x = next_x;
    }
    picture[row * side + column] = steps;
}
