/* {{ mark }}. The next export replaces this file.
 *
 * Checks {{ name }}.c bit for bit against closed-loop runs of the engine. Run it on your target, with your options:
 *
 *     cc {{ name }}.c {{ name }}_test.c -lm && ./a.out
 *
 * On an AVR it checks the start of each run, within a tolerance, and prints to USART0 at 115200 baud.
 */
#include "{{ name }}.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#ifdef __AVR__
#include <avr/io.h>
#include <avr/pgmspace.h>
#define OWN_FLASH PROGMEM
#define OWN_COPY memcpy_P
#else
#define OWN_FLASH
#define OWN_COPY memcpy
#endif

enum { OWN_STEP, OWN_INIT, OWN_TAKE_OVER };

typedef struct {
    /* What comes before the step, whether its reference is NULL, and what it returns. */
    unsigned char before, at_rest, status;
    /* The measurements, the references and the commands. */
    float numbers[2 * {{ outputs }} + {{ inputs }}];
} own_row;

static const own_row rows[] OWN_FLASH = {
{%- for row in rows %}
{%- if loop.index0 in avr.omission_starts %}
#ifndef __AVR__
{%- endif %}
    {{ row }},
{%- if loop.index in avr.omission_ends %}
#endif
{%- endif %}
{%- endfor %}
};

#ifdef __AVR__
/* avr-libc's fmaf is not correctly rounded, so each command may differ by {{ avr.tolerance }} of its largest value. */
#define OWN_AGREEMENT "within {{ avr.tolerance }} of full scale"
static int are_commands_equal(const float *actual, const float *expected) {
    static const float tolerances[{{ inputs }}] = {
        {{ avr.command_tolerances }}
    };
    for (int i = 0; i < {{ inputs }}; i++) {
        if (!(fabsf(actual[i] - expected[i]) <= tolerances[i])) return 0;
    }
    return 1;
}
#else
#define OWN_AGREEMENT "equal bit for bit"
static int are_commands_equal(const float *actual, const float *expected) {
    return memcmp(actual, expected, {{ inputs }} * sizeof *actual) == 0;
}
#endif

#if defined(__AVR__) && defined(UDR0)
#ifndef F_CPU
#define F_CPU 16000000UL
#endif
static int write_byte(char byte, FILE *stream) {
    (void)stream;
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = (unsigned char)byte;
    return 0;
}

/* Leaves a stdout that is already set. */
static void open_stdout(void) {
    static FILE stream;
    if (stdout) return;
    UCSR0A = 1 << U2X0;
    UBRR0 = (F_CPU / 4 / 115200 - 1) / 2;
    UCSR0B = 1 << TXEN0;
    fdev_setup_stream(&stream, write_byte, NULL, _FDEV_SETUP_WRITE);
    stdout = &stream;
}
#else
static void open_stdout(void) {}
#endif

int main(void) {
    const unsigned long count = sizeof rows / sizeof rows[0];
    {{ name }}_state state;
    float command[{{ inputs }}] = {0};
    open_stdout();
    {{ name }}_init(&state);
    for (unsigned long i = 0; i < count; i++) {
        own_row row;
        OWN_COPY(&row, &rows[i], sizeof row);
        if (row.before == OWN_INIT) {{ name }}_init(&state);
        if (row.before == OWN_TAKE_OVER) {{ name }}_take_over(&state, command);
        const int status = {{ name }}_step(&state, row.numbers, row.at_rest ? NULL : row.numbers + {{ outputs }}, command);
        if (status != row.status || !are_commands_equal(command, row.numbers + 2 * {{ outputs }})) {
            printf("{{ name }}: FAILED at step %lu of %lu\n", i + 1, count);
            return 1;
        }
    }
    printf("{{ name }}: passed, with all %lu steps " OWN_AGREEMENT "\n", count);
    return 0;
}
