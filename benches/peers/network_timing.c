/* Prints the nanoseconds of a call of the exported network and of the hand-written one.
 * With any argument, it first checks that they agree. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "law.h"

enum { STATES = 4096, ROUNDS = 10 };
float by_hand(const float *state);
static law_state memory;
static float states[STATES][6];

static float exported(const float *state) {
    float command;
    law_step(&memory, state, NULL, &command);
    return command;
}

static double nanoseconds(float (*volatile law)(const float *)) {
    double least = INFINITY;
    for (int repeat = 0; repeat < 40; repeat++) {
        const clock_t start = clock();
        for (int call = 0; call < STATES * ROUNDS; call++) law(states[call % STATES]);
        least = fmin(least, 1e9 * (clock() - start) / CLOCKS_PER_SEC / (STATES * ROUNDS));
    }
    return least;
}

int main(int arguments, char **words) {
    (void)words;
    const float rest[6] = {0};
    law_init(&memory);
    for (int row = 0; row < STATES; row++) {
        for (int i = 0; i < 6; i++) states[row][i] = 0.1f * rand() / RAND_MAX - 0.05f;
        if (arguments > 1 && fabsf(exported(states[row]) - (by_hand(states[row]) - by_hand(rest))) > 1e-3f) return 1;
    }
    printf("%.1f %.1f\n", nanoseconds(exported), nanoseconds(by_hand));
    return 0;
}
