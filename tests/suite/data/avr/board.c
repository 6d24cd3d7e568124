/* Usage: board MCU SKETCH_IMAGE LATENCY_MS [BOOTLOADER_IMAGE BOOTLOADER_ADDRESS]
 *
 * An Arduino behind a USB adapter, on a pseudo-terminal whose path is the first line printed. Opening the terminal
 * resets the board, and closing it ends the program 0.1 s later. The adapter passes the board's
 * output on every LATENCY_MS. On an Uno a lag of 0.1 s joins pin 9 to A0, and each change of pin 9 is printed.
 *
 * The board's clock never runs faster than the host's. So that the host's load does not decide a test, bytes reach the
 * bootloader at the time they were sent, and the clock stops while the host answers a sample.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <simavr/avr_adc.h>
#include <string.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "chip.h"

enum { TICKS_PER_MS = 10, QUEUE_SIZE = 4096, PORTB = 0x25, MCUSR = 0x54, TCCR1A = 0x80, OCR1AL = 0x88 };

static int terminal, is_sketch_running, pending_replies;
static long reset_tick;

static struct { unsigned char byte; long due_tick; } input[QUEUE_SIZE];
static unsigned input_head, input_tail;
static unsigned char output[QUEUE_SIZE];
static unsigned output_size;

static long get_host_tick(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000L + now.tv_nsec / 1000) / (1000 / TICKS_PER_MS);
}

static void queue_output(avr_irq_t *irq, uint32_t byte, void *context) {
    (void)irq, (void)context;
    if (output_size == QUEUE_SIZE) fail("the output queue is full");
    output[output_size++] = (unsigned char)byte;
}

static void flush_output(void) {
    static int is_sample;
    for (unsigned index = 0; index < output_size; index++) {
        is_sample |= output[index] == 'Y';
        if (output[index] == '\n') pending_replies += is_sample, is_sample = 0;
    }
    if (output_size > 0 && write(terminal, output, output_size) < 0) pending_replies = 0;
    output_size = 0;
}

/* Queues what the host has sent, waiting for the replies to all samples. Returns whether the terminal is open. */
static int receive_input(void) {
    struct pollfd request = {terminal, POLLIN, 0};
    while (poll(&request, 1, pending_replies > 0 ? 2000 : 0) > 0) {
        unsigned char byte;
        if (read(terminal, &byte, 1) != 1) return 0;
        if (input_tail - input_head == QUEUE_SIZE) fail("the input queue is full");
        input[input_tail % QUEUE_SIZE].byte = byte;
        input[input_tail++ % QUEUE_SIZE].due_tick = get_host_tick() - reset_tick;
        if (byte == '\n' && pending_replies > 0) pending_replies--;
    }
    pending_replies = 0;
    return 1;
}

static void wait_until_opened(void) {
    terminal = posix_openpt(O_RDWR | O_NOCTTY);
    struct termios settings;
    if (terminal < 0 || grantpt(terminal) || unlockpt(terminal) || tcgetattr(terminal, &settings)) {
        fail("cannot create a pseudo-terminal");
    }
    cfmakeraw(&settings);
    tcsetattr(terminal, TCSANOW, &settings);
    /* Once its other end has been closed, a pseudo-terminal reports a hang-up until that is opened again. */
    close(open(ptsname(terminal), O_RDWR | O_NOCTTY));
    printf("%s\n", ptsname(terminal));
    struct pollfd request = {terminal, 0, 0};
    for (int waited_ms = 0; poll(&request, 1, 0) > 0; waited_ms++) {
        if (waited_ms > 60000) fail("the terminal was not opened in 60 s");
        usleep(1000);
    }
}

/* Advances the lag by one tick. */
static void step_plant(avr_t *chip) {
    static int previous_duty;
    static double level;
    const int duty = chip->data[TCCR1A] & 0x80 ? chip->data[OCR1AL] : chip->data[PORTB] & 2 ? 255 : 0;
    if (duty != previous_duty) printf("%d\n", previous_duty = duty);
    level += (duty / 255.0 - level) / (100 * TICKS_PER_MS);
    avr_raise_irq(avr_io_getirq(chip, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0), (uint32_t)(5000 * level));
}

int main(int argument_count, char **arguments) {
    if (argument_count != 4 && argument_count != 6) fail("expected 3 or 5 arguments");
    setvbuf(stdout, NULL, _IOLBF, 0);
    avr_t *chip = create_chip(arguments[1], queue_output);
    const int is_uno = strcmp(arguments[1], "atmega328p") == 0;
    load_image(chip, arguments[2], 0);
    if (argument_count == 6) {
        chip->pc = chip->reset_pc = (avr_flashaddr_t)strtoul(arguments[5], NULL, 16);
        load_image(chip, arguments[4], chip->reset_pc);
    }
    chip->data[MCUSR] = 2; /* EXTRF: the reset pin caused the reset. */
    const long latency_ticks = TICKS_PER_MS * atol(arguments[3]);

    wait_until_opened();
    long origin_tick = reset_tick = get_host_tick();
    for (long tick = 0, last_tick = -1; tick != last_tick; tick++) {
        /* A tick is about one byte's time at 115,200 baud. */
        if (input_head != input_tail && (is_sketch_running || input[input_head % QUEUE_SIZE].due_tick <= tick)) {
            avr_raise_irq(get_uart_irq(chip, UART_IRQ_INPUT), input[input_head++ % QUEUE_SIZE].byte);
        }
        const avr_cycle_count_t end_cycle = chip->cycle + CLOCK_HZ / 1000 / TICKS_PER_MS;
        while (chip->cycle < end_cycle) execute_instruction(chip);
        is_sketch_running = !chip->reset_pc || chip->pc < chip->reset_pc;
        if (is_uno) step_plant(chip);
        if (last_tick >= 0) {
            output_size = 0;
        } else if (tick % TICKS_PER_MS == 0) {
            const long lead_ticks = tick - (get_host_tick() - origin_tick);
            if (lead_ticks > 0) usleep((useconds_t)(lead_ticks * 1000 / TICKS_PER_MS));
            if (lead_ticks < 0 && is_sketch_running) origin_tick -= lead_ticks;
            if (tick % latency_ticks == 0) flush_output();
            if (!receive_input()) last_tick = tick + 100 * TICKS_PER_MS;
        }
    }
    return 0;
}
