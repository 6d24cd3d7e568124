// The rig's side of `upright drive`. Fill in the first part for your hardware. docs/rig.md describes the protocol.
//
// The watchdog here does not depend on the computer: without fresh commands, the rig makes itself safe.

// ---- Your rig ----

const char OUTPUT_NAMES[] = "y";  // the model's outputs and inputs, in order, between commas
const char INPUT_NAMES[] = "u";
const int OUTPUTS = 1;
const int INPUTS = 1;
// In microseconds. Below 25000, an FTDI adapter's latency timer must be lowered from its default of 16 ms.
const unsigned long PERIOD = 10000;
const unsigned long BAUD = 115200;
const float SAFE[INPUTS] = {0};

void measure(float *outputs) {
  outputs[0] = analogRead(A0) / 1023.0f;
}

void actuate(const float *inputs) {
  analogWrite(9, constrain(inputs[0], 0.0f, 1.0f) * 255);
}

// ---- The protocol ----

const int WATCHDOG = 4;  // periods in a row without a command

bool running = false;
bool answered = false;
int unanswered = 0;
unsigned long sequence = 0;
unsigned long sampledAt = 0;
long waited = 0;
char line[32 + 16 * INPUTS];
unsigned int length = 0;

// CRC-16/CCITT-FALSE.
uint16_t checksum(uint16_t sum, uint8_t byte) {
  sum ^= (uint16_t)byte << 8;
  for (int bit = 0; bit < 8; bit++) sum = sum & 0x8000 ? (sum << 1) ^ 0x1021 : sum << 1;
  return sum;
}

// Prints to the serial port, and ends a line with its checksum.
class Message : public Print {
  uint16_t sum = 0xFFFF;

 public:
  size_t write(uint8_t byte) {
    sum = checksum(sum, byte);
    return Serial.write(byte);
  }

  template <typename Word>
  Message &add(Word word) {
    print(word);
    print(' ');
    return *this;
  }

  // Keeps at least six significant digits. Alone, `print` gives 2.4e-7 as zero, and 5e9 as "ovf".
  Message &add(float number) {
    long exponent = 0;
    if (isfinite(number) && number != 0 && (fabs(number) < 0.1f || fabs(number) >= 1e9f)) {
      for (; fabs(number) < 0.9999995f; exponent--) number *= 10;
      for (; fabs(number) >= 10; exponent++) number /= 10;
    }
    print(number, 6);
    if (exponent != 0) {
      print('e');
      print(exponent);
    }
    print(' ');
    return *this;
  }

  void end() {
    Serial.print('*');
    Serial.println(sum, HEX);
  }
};

void stop() {
  running = false;
  actuate(SAFE);
}

void takeCommand(char *words) {
  if (strtoul(words, &words, 10) != sequence - 1) return;  // too late
  float inputs[INPUTS];
  for (int i = 0; i < INPUTS; i++) {
    const char *start = words;
    inputs[i] = strtod(start, &words);
    if (words == start || !isfinite(inputs[i])) return;
  }
  actuate(inputs);
  answered = true;
  waited = micros() - sampledAt;
}

void takeLine() {
  char *star = strrchr(line, '*');
  if (!star) return;
  uint16_t sum = 0xFFFF;
  for (char *at = line; at < star; at++) sum = checksum(sum, *at);
  if (strtoul(star + 1, NULL, 16) != sum) return;

  if (strncmp(line, "U ", 2) == 0 && running) {
    takeCommand(line + 2);
  } else if (strncmp(line, "HELLO", 5) == 0) {
    stop();
    Message().add("RIG 1").add(PERIOD / 1e6f).add(OUTPUT_NAMES).add(INPUT_NAMES).end();
  } else if (strncmp(line, "START", 5) == 0) {
    running = answered = true;
    sequence = waited = 0;
    sampledAt = micros() - PERIOD;
  } else if (strncmp(line, "STOP", 4) == 0) {
    stop();
  }
}

void sample() {
  unanswered = answered ? 0 : unanswered + 1;
  if (unanswered >= WATCHDOG) return stop();
  float outputs[OUTPUTS];
  measure(outputs);
  Message message;
  message.add("Y").add(sequence++).add(answered ? waited : -1L);
  for (int i = 0; i < OUTPUTS; i++) message.add(outputs[i]);
  message.end();
  answered = false;
}

void setup() {
  stop();
  Serial.begin(BAUD);
}

void loop() {
  if (running && micros() - sampledAt >= PERIOD) {
    sampledAt += PERIOD;
    sample();
  }
  // One byte at a time, so that a flood cannot keep the watchdog from its turn.
  const int byte = Serial.read();
  if (byte == '\n') {
    line[length] = 0;
    length = 0;
    takeLine();
  } else if (byte >= 0 && length + 1 < sizeof line) {
    line[length++] = byte;
  }
}
