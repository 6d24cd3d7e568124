/* An AVR would copy constant tables to its RAM. These keep them in flash, and read them from there. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define OWN_FLASH PROGMEM
#define OWN_READ(entry) pgm_read_float(&(entry))
#else
#define OWN_FLASH
#define OWN_READ(entry) (entry)
#endif
