/* Compiler extensions that the core uses, each with a portable form. */
#ifndef ODDSOCKS_PORTABLE_H
#define ODDSOCKS_PORTABLE_H
#include <stdint.h>

/* Multiplies *word by `base`, keeps the lower 64 bits there, and returns the upper ones. */
static inline uint64_t od_next_digit(uint64_t *word, uint64_t base) {
#ifdef __SIZEOF_INT128__
    unsigned __int128 product = (unsigned __int128)*word * base;
    *word = (uint64_t)product;
    return (uint64_t)(product >> 64);
#else
    uint64_t a0 = (uint32_t)*word, a1 = *word >> 32, b0 = (uint32_t)base, b1 = base >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
    *word *= base;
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
