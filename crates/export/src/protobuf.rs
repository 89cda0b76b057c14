//! As much of Protocol Buffers' encoding as Perfetto and pprof need.

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    /// An integer of any width, a boolean or an enumeration.
    pub fn number(&mut self, field: u32, value: u64) -> &mut Message {
        self.key(field, 0).varint(value)
    }

    /// A `fixed64`, or the bits of a `double`.
    pub fn fixed(&mut self, field: u32, value: u64) -> &mut Message {
        self.key(field, 1).0.extend(value.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u32, text: &str) -> &mut Message {
        self.key(field, 2).varint(text.len() as u64).0.extend(text.as_bytes());
        self
    }

    pub fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Message)) -> &mut Message {
        // Most lengths take one byte, and then nothing has to move.
        self.key(field, 2).0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => {
                let mut prefix = Message::default();
                prefix.varint(length as u64);
                self.0.splice(start - 1..start, prefix.0);
            }
        }
        self
    }

    fn key(&mut self, field: u32, wire_type: u64) -> &mut Message {
        self.varint(u64::from(field) << 3 | wire_type)
    }

    fn varint(&mut self, mut value: u64) -> &mut Message {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}
