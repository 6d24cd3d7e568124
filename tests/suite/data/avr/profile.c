/* Usage: profile MCU IMAGE FUNCTION_ADDRESS
 *
 * Runs a program until it exits, and prints its serial output. The last line has its exit status, its peak stack in
 * bytes, and the cycles of the slowest call of the function at the hexadecimal FUNCTION_ADDRESS.
 */
#include "chip.h"

static void print_byte(avr_irq_t *irq, uint32_t byte, void *context) {
    (void)irq, (void)context;
    putchar((int)byte);
}

int main(int argument_count, char **arguments) {
    if (argument_count != 4) fail("usage: profile MCU IMAGE FUNCTION_ADDRESS");
    avr_t *chip = create_chip(arguments[1], print_byte);
    load_image(chip, arguments[2], 0);
    const unsigned long function_address = strtoul(arguments[3], NULL, 16);
    unsigned long max_cycles = 0, entry_cycle = 0;
    unsigned entry_stack = 0, lowest_stack = chip->ramend;
    /* avr-libc's `exit` ends in a jump to itself. */
    for (avr_flashaddr_t previous = 1; chip->pc != previous;) {
        previous = chip->pc;
        const unsigned opcode = chip->flash[previous] | chip->flash[previous + 1] << 8;
        execute_instruction(chip);
        if (chip->cycle > 120ULL * CLOCK_HZ) fail("the program did not exit in 120 s");
        /* The stack pointer is written a byte at a time, so it is read only at a return. */
        const unsigned stack = chip->data[R_SPL] | chip->data[R_SPH] << 8, is_return = opcode == 0x9508;
        if (is_return && stack - chip->address_size < lowest_stack) lowest_stack = stack - chip->address_size;
        if (!entry_stack && chip->pc == function_address) {
            entry_stack = stack;
            entry_cycle = chip->cycle;
        } else if (entry_stack && is_return && stack > entry_stack) {
            const unsigned long cycles = chip->cycle - entry_cycle;
            max_cycles = cycles > max_cycles ? cycles : max_cycles;
            entry_stack = 0;
        }
    }
    printf("\n%d %u %lu\n", chip->data[24], chip->ramend - lowest_stack, max_cycles);
    return 0;
}
