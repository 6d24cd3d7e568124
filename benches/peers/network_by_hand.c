/* The network as one would write it by hand, with the exported weights and none of the guard. */
#include <math.h>

#include "tables.h"

static void layer(const float *weights, const float *bias, const float *in, int inputs, float *out) {
    for (int j = 0; j < 9; j++) {
        float sum = bias[j];
        for (int i = 0; i < inputs; i++) sum += weights[9 * i + j] * in[i];
        out[j] = sum < 0 ? expf(sum) - 1 : sum;
    }
}

float by_hand(const float *state) {
    float first[9], second[9], third[9], sum = bias4[0];
    layer(weights1, bias1, state, 6, first);
    layer(weights2, bias2, first, 9, second);
    layer(weights3, bias3, second, 9, third);
    for (int i = 0; i < 9; i++) sum += weights4[i] * third[i];
    return sum;
}
