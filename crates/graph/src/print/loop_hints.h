/* Unrolling keeps a small layer's sums in registers. Only a host has the room to unroll its inputs too. */
#if defined(__GNUC__) && __GNUC__ >= 8 && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define OWN_UNROLL _Pragma("GCC unroll 16")
#else
#define OWN_UNROLL
#endif
#if defined(__x86_64__) || defined(__aarch64__)
#define OWN_UNROLL_ON_HOSTS OWN_UNROLL
#else
#define OWN_UNROLL_ON_HOSTS
#endif
