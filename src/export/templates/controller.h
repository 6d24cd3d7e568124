{%- set NAME = name | upper -%}
/* {{ mark }}. The next export replaces this file.
 *
{%- for line in about + step_time %}
 *{% if line %} {{ line }}{% endif %}
{%- endfor %}
 */
#ifndef UPRIGHT_{{ NAME }}_H
#define UPRIGHT_{{ NAME }}_H

#ifdef __cplusplus
extern "C" {
#endif

#define {{ NAME }}_PERIOD {{ period }}
#define {{ NAME }}_MEASUREMENTS {{ outputs }}
#define {{ NAME }}_COMMANDS {{ inputs }}

/* What {{ name }}_step returns. */
enum {
    {{ NAME }}_OK = 0,
    /* It waits for its gate, and gives the safe command. */
    {{ NAME }}_NOT_ENGAGED = 1,
    /* It gives the safe command until {{ name }}_init or {{ name }}_take_over. */
    {{ NAME }}_CUT_OUT = 2,
    /* A number was not finite. The memory is as it was. The last command is held for {{ hold }} such periods in a row,
     * and then the safe command is given. */
    {{ NAME }}_BAD_SAMPLE = 3
};

typedef struct {
    float cells[{{ cells | length }}];
} {{ name }}_state;

/* Call this before the first step. */
void {{ name }}_init({{ name }}_state *state);

/* Starts afresh from the manual commands that are acting now. If the next step engages, it gives those, and their
 * difference from the law's then fades. */
void {{ name }}_take_over({{ name }}_state *state, const float *manual);

/* Call this once in each period. It always writes commands that are finite and within their limits.
 * With NULL for the reference, it holds the operating point. */
int {{ name }}_step({{ name }}_state *state, const float *measured, const float *reference, float *command);

#ifdef __cplusplus
}
#endif

#endif
