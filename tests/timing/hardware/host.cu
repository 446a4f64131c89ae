// The timing probe replaces this kernel's code with its own, and needs only its parameters.
extern "C" __global__ void probe(char *failures, char *memory, unsigned rounds, unsigned zero,
                                 unsigned long long wide_zero) {}
