//! One handle's part of a total that only grows. Pure.

/// Counts while it is started. Each method takes the total as it is now.
#[derive(Default)]
pub struct Meter {
    counted: u64,
    started_at: Option<u64>,
}

impl Meter {
    pub fn read(&self, total: u64) -> u64 {
        self.counted.wrapping_add(self.started_at.map_or(0, |start| total.saturating_sub(start)))
    }

    pub fn start(&mut self, total: u64) {
        self.started_at.get_or_insert(total);
    }

    pub fn stop(&mut self, total: u64) {
        *self = Self { counted: self.read(total), started_at: None };
    }

    pub fn set(&mut self, total: u64, value: u64) {
        *self = Self { counted: value, started_at: self.started_at.and(Some(total)) };
    }
}

#[cfg(test)]
mod tests {
    use super::Meter;

    #[test]
    fn only_what_passes_while_it_is_started_is_counted() {
        let mut meter = Meter::default();
        assert_eq!(meter.read(10), 0);
        meter.start(10);
        meter.start(12);
        meter.stop(15);
        assert_eq!(meter.read(40), 5);
        meter.start(40);
        assert_eq!(meter.read(42), 7);
        meter.set(42, 100);
        assert_eq!(meter.read(45), 103);
    }
}
