/* {{ mark }}. The next export replaces this file. {{ name }}.h says how to use it.
 *
 * Each operation rounds once, as written, so every target gives the bits that {{ name }}_test.c expects.
 */
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Compile this file without -ffast-math, which changes its results and removes its checks for bad samples."
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-trapping-math")
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#else
#pragma STDC FP_CONTRACT OFF
#endif

#include "{{ name }}.h"

#include <math.h>
#include <stdint.h>

/* Plain x86-64 has no instruction for fmaf, so the loader picks a copy that has. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__) && !defined(__FMA__)
#define OWN_FASTEST __attribute__((target_clones("fma", "default"), flatten))
#else
#define OWN_FASTEST
#endif

static const float operating_point[{{ outputs }}] = {
    {{ operating }}
};
{% if definitions %}
{{ definitions }}{% endif %}
/* y_ is a measurement, r_ a reference, and s_ a cell of the state. */
OWN_FASTEST static void advance({{ name }}_state *state, const float *measured, const float *reference) {
{{ statements }}
{%- for result in results %}
    state->cells[{{ loop.index0 }}] = {{ result }}; /* {{ cells[loop.index0] }} */
{%- endfor %}
}

void {{ name }}_init({{ name }}_state *state) {
    for (int i = 0; i < {{ cells | length }}; i++) state->cells[i] = 0.0f;
}

void {{ name }}_take_over({{ name }}_state *state, const float *manual) {
    {{ name }}_init(state);
    for (int i = 0; i < {{ inputs }}; i++) state->cells[i] = manual[i];
    state->cells[{{ phase }}] = {{ handed_over }}.0f;
}

int {{ name }}_step({{ name }}_state *state, const float *measured, const float *reference, float *command) {
    advance(state, measured, reference ? reference : operating_point);
    for (int i = 0; i < {{ inputs }}; i++) command[i] = state->cells[i];
    return (int)state->cells[{{ status }}];
}
