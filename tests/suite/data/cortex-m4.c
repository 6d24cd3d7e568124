/* Starts an emulated Cortex-M4 with its FPU on, and hands over to the C library. */
extern void _start(void);

static void reset(void) {
    *(volatile unsigned *)0xE000ED88 |= 0xFu << 20;
    __asm__ volatile("dsb\nisb");
    _start();
}

__attribute__((section(".vectors"), used)) static const struct {
    unsigned stack;
    void (*reset)(void);
} vectors = {0x20400000, reset};
