//! Messages over a serial port.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serialport::SerialPort;

use super::message::Message;
use crate::base::limits;

/// How long a read waits before it looks at the clock and at Ctrl-C, and how long a write may wait for room.
const GLANCE: Duration = Duration::from_millis(20);
const WRITING: Duration = Duration::from_millis(500);

pub struct Link<'a> {
    port: Box<dyn SerialPort>,
    interrupted: &'a AtomicBool,
    unread: Vec<u8>,
    /// Bytes received so far.
    pub received: usize,
    /// Bytes sent so far.
    sent: usize,
}

pub enum Heard {
    Message(Message),
    /// A line that is no message.
    Garbage,
    Silence,
    Interrupt,
}

impl<'a> Link<'a> {
    pub fn new(port: Box<dyn SerialPort>, interrupted: &'a AtomicBool) -> Self {
        Self { port, interrupted, unread: Vec::new(), received: 0, sent: 0 }
    }

    /// The bytes that have been sent, and those of the lines that have been read.
    pub fn count_bytes(&self) -> usize {
        self.sent + self.received - self.unread.len()
    }

    fn write_text(&mut self, text: &str) -> io::Result<()> {
        self.sent += text.len();
        self.port.set_timeout(WRITING)?;
        self.port.write_all(text.as_bytes())
    }

    pub fn send(&mut self, message: &Message) -> io::Result<()> {
        self.write_text(&message.line())
    }

    /// Ends any half-written line first.
    pub fn send_on_new_line(&mut self, message: &Message) -> io::Result<()> {
        self.write_text(&format!("\n{}", message.line()))
    }

    /// Ends any half-written line first, and waits until the message has left.
    pub fn send_last(&mut self, message: &Message) -> io::Result<()> {
        self.send_on_new_line(message)?;
        let deadline = Instant::now() + WRITING;
        while self.port.bytes_to_write().is_ok_and(|waiting| waiting > 0) && Instant::now() < deadline {
            std::thread::sleep(GLANCE);
        }
        Ok(())
    }

    /// The next line that is not empty. An error means that the port is lost.
    pub fn listen(&mut self, deadline: Instant) -> io::Result<Heard> {
        self.port.set_timeout(GLANCE)?;
        loop {
            if self.interrupted.load(Ordering::Relaxed) {
                return Ok(Heard::Interrupt);
            }
            let end = self.unread.iter().position(|&byte| byte == b'\n');
            if let Some(end) = end.or((self.unread.len() > limits::LINE_BYTES).then_some(limits::LINE_BYTES)) {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                if line.trim_ascii().is_empty() {
                    continue;
                }
                return Ok(Message::parse(&line).map_or(Heard::Garbage, Heard::Message));
            }
            if Instant::now() >= deadline {
                return Ok(Heard::Silence);
            }
            let mut bytes = [0; 1024];
            match self.port.read(&mut bytes) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => {
                    self.unread.extend(&bytes[..count]);
                    self.received += count;
                }
                Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
    }
}
