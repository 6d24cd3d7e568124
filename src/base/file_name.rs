//! Users' names in paths.

/// The bytes in a stem, which leave room for an ending within the 255 that file systems allow.
pub const STEM_BYTES: usize = 200;

/// A name as part of a file's name. Anything but letters, digits, `-` and `_` is percent-encoded, so no name can
/// leave its folder and no two share a file.
pub fn file_stem(name: &str) -> String {
    let mut stem = String::new();
    for (index, c) in name.chars().enumerate() {
        if (c.is_alphanumeric() || c == '_' || (c == '-' && index > 0)) && !(index == 0 && is_device(name)) {
            stem.push(c);
        } else {
            stem.extend(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}")));
        }
    }
    stem
}

/// A stem that is made of several names, cut to length. A checksum keeps apart those that differ only beyond the cut.
pub fn shortened(stem: &str) -> String {
    if stem.len() <= STEM_BYTES {
        return stem.into();
    }
    let checksum = compute_checksum(stem);
    format!("{}~{checksum:08x}", &stem[..stem.floor_char_boundary(STEM_BYTES)])
}

pub fn compute_checksum(name: &str) -> u32 {
    crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(name.as_bytes())
}

/// Whether Windows keeps the name for a device.
pub fn is_device(name: &str) -> bool {
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit());
    ["con", "prn", "aux", "nul", "com", "lpt"].iter().any(|device| device.eq_ignore_ascii_case(letters))
}
