//! Builds firmware for an Arduino, and the programs in `data/avr` that simulate one.

use std::fs;
use std::path::Path;

use crate::export::shell;
use crate::support::data;

/// Debian's `arduino-core-avr`.
pub const PLATFORM: &str = "/usr/share/arduino/hardware/arduino/avr";
/// The options of its `platform.txt` that affect the code.
pub const ARDUINO_OPTIONS: &str = "-DF_CPU=16000000L -Os -flto -ffunction-sections -fdata-sections -Wl,--gc-sections";

pub const UNO: &str = "atmega328p";
pub const MEGA: &str = "atmega2560";

/// Compiles `data/avr/NAME.c` to the program NAME in `directory`.
pub fn build_simulator(directory: &Path, name: &str) {
    for file in ["chip.h", &format!("{name}.c")] {
        fs::copy(data("avr").join(file), directory.join(file)).unwrap();
    }
    shell(directory, &format!("cc -O2 -Wall -Wextra -Werror {name}.c -lsimavr -o {name}"));
}

/// Links `firmware.elf` in `directory` from avr-gcc's `arguments`, and writes its flash as `firmware.bin`.
pub fn build_firmware(directory: &Path, mcu: &str, arguments: &str) {
    shell(directory, &format!("avr-gcc -mmcu={mcu} {arguments} -lm -o firmware.elf"));
    shell(directory, "avr-objcopy -O binary -R .eeprom firmware.elf firmware.bin");
}

/// Builds the `source` of a sketch with the Arduino core, as [`build_firmware`] does.
pub fn build_sketch(directory: &Path, mcu: &str, source: &str) {
    fs::write(directory.join("sketch.cpp"), format!("#include <Arduino.h>\n{source}")).unwrap();
    let (core, variant) = (format!("{PLATFORM}/cores/arduino"), if mcu == MEGA { "mega" } else { "standard" });
    let files = "wiring.c wiring_analog.c wiring_digital.c hooks.c abi.cpp main.cpp Print.cpp HardwareSerial.cpp \
        HardwareSerial0.cpp";
    let files: Vec<_> = files.split(' ').map(|file| format!("{core}/{file}")).collect();
    let options = format!("{ARDUINO_OPTIONS} -std=gnu++11 -fno-exceptions -I{core} -I{PLATFORM}/variants/{variant}");
    build_firmware(directory, mcu, &format!("{options} {} sketch.cpp", files.join(" ")));
}
