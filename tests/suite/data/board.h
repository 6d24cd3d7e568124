// As much of an Arduino as the rig's sketch needs. The serial port is standard input and output, a lag of 0.1 s joins the
// pins, and each change of the driven pin goes to standard error.
#include <fcntl.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { A0, HEX = 16 };
#define constrain(x, low, high) fmin(fmax(x, low), high)

// Ten times slower than real time, so that a busy machine does not trip the watchdog.
unsigned long micros() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 100000UL + now.tv_nsec / 10000;
}

int driven = -1;
double level = 0;
int analogRead(int) { return 1023 * (level += 0.1 * (driven / 255.0 - level)); }
void analogWrite(int, int value) {
  if (value != driven) fprintf(stderr, "%d\n", driven = value);
}

struct Print {
  virtual size_t write(uint8_t) = 0;
  template <typename... Values>
  void format(const char *pattern, Values... values) {
    char text[64];
    for (int at = 0, end = snprintf(text, sizeof text, pattern, values...); at < end; at++) write(text[at]);
  }
  void print(const char *text) { format("%s", text); }
  void print(char letter) { format("%c", letter); }
  void print(long number) { format("%ld", number); }
  void print(unsigned long number) { format("%lu", number); }
  void print(double number, int digits) { format("%.*f", digits, number); }
  void println(unsigned number, int) { format("%X\r\n", number); }
};

struct : Print {
  void begin(unsigned long) { fcntl(0, F_SETFL, O_NONBLOCK); }
  size_t write(uint8_t byte) { return ::write(1, &byte, 1); }
  int read() {
    uint8_t byte;
    if (::read(0, &byte, 1) == 1) return byte;
    usleep(200);
    return -1;
  }
} Serial;

void setup(), loop();
int main() {
  for (setup();;) loop();
}
