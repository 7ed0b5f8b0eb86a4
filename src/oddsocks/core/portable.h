/* Compiler extensions that the core uses, each with a portable form. */
#ifndef ODDSOCKS_PORTABLE_H
#define ODDSOCKS_PORTABLE_H
#include <stdint.h>

/* The upper half of the 128-bit product. */
static inline uint64_t od_high_product(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    return (uint64_t)(((unsigned __int128)a * b) >> 64);
#else
    uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
#endif
}

/* The position of the lowest set bit of a word that is not zero. */
static inline int od_lowest_bit(uint64_t word) {
#ifdef __GNUC__
    return __builtin_ctzll(word);
#else
    int position = 0;
    for (; !(word & 1); word >>= 1) position++;
    return position;
#endif
}

#ifdef __GNUC__
#define od_prefetch(address) __builtin_prefetch(address)
#else
#define od_prefetch(address) ((void)(address))
#endif

#endif
