/* A 16 MHz AVR in simavr, for the two programs beside this file. */
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdio.h>
#include <stdlib.h>

#define CLOCK_HZ 16000000

static void fail(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    exit(100);
}

static void log_errors(avr_t *chip, const int level, const char *format, va_list values) {
    (void)chip;
    if (level == LOG_ERROR) vfprintf(stderr, format, values);
}

static avr_irq_t *get_uart_irq(avr_t *chip, int index) {
    return avr_io_getirq(chip, AVR_IOCTL_UART_GETIRQ('0'), index);
}

/* `on_output` is called with each byte that USART0 sends. */
static avr_t *create_chip(const char *mcu, avr_irq_notify_t on_output) {
    avr_global_logger_set(log_errors);
    avr_t *chip = avr_make_mcu_by_name(mcu);
    if (!chip || avr_init(chip) != 0) fail("simavr cannot create this MCU");
    chip->frequency = CLOCK_HZ;
    chip->vcc = chip->avcc = chip->aref = 5000;
    /* By default simavr prints the output, and sleeps when the firmware polls. */
    uint32_t flags = 0;
    avr_ioctl(chip, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(get_uart_irq(chip, UART_IRQ_OUTPUT), on_output, NULL);
    return chip;
}

/* Copies the raw binary file at `path` to the flash at the byte `address`. */
static void load_image(avr_t *chip, const char *path, uint32_t address) {
    FILE *file = fopen(path, "rb");
    if (!file) fail("cannot open the flash image");
    const size_t size = fread(chip->flash + address, 1, chip->flashend + 1 - address, file);
    if (size == 0 || fgetc(file) != EOF) fail("the image is empty or larger than the flash");
    fclose(file);
    chip->codeend = chip->flashend;
}

static void execute_instruction(avr_t *chip) {
    const int state = avr_run(chip);
    if (state == cpu_Done || state == cpu_Crashed) fail("the firmware crashed");
}
