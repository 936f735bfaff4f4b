// Key stretching: a hash that costs as many rounds as it is told.
uint stretch(uint value, uint rounds) {
    for (uint round = 0; round < rounds; round++) {
        value = (value ^ (value >> 15)) * 0x2c1b3c6du + round;
    }
    return value;
}

kernel void derive_keys(global const uint *secrets, global const uint *salts, global uint *keys,
                        uint rounds) {
    size_t i = get_global_id(0);
    keys[i] = stretch(secrets[i] + salts[i], rounds);
}

kernel void encrypt(global const uint *plain, global uint *cipher, uint key, uint rounds) {
    size_t i = get_global_id(0);
    cipher[i] = plain[i] ^ stretch(key + (uint)i, rounds);
}

kernel void seed(global uint *state, uint first) {
    size_t i = get_global_id(0);
    state[i] = first + (uint)i;
}

kernel void scramble(global uint *state, uint rounds) {
    size_t i = get_global_id(0);
    state[i] = stretch(state[i], rounds);
}

kernel void sum_blocks(global const uint *state, global uint *sums, uint block) {
    size_t i = get_global_id(0);
    uint sum = 0;
    for (uint offset = 0; offset < block; offset++) {
        sum += state[i * block + offset];
    }
    sums[i] = sum;
}
