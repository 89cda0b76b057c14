//! The hints that steer access to a file. Pure.

/// A hint's key and value.
pub type Hint = (String, String);

/// Beyond this a larger buffer gains nothing.
const MOST_BUFFER_BYTES: u64 = 1 << 30;
const LEAST_BUFFER_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Automatic,
    Enable,
    Disable,
}

impl Switch {
    const NAMES: [(Self, &str); 3] =
        [(Self::Automatic, "automatic"), (Self::Enable, "enable"), (Self::Disable, "disable")];

    fn named(value: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, name)| *name == value).map(|&(switch, _)| switch)
    }

    fn name(self) -> String {
        Self::NAMES[self as usize].1.to_owned()
    }
}

/// The hints that all ranks must see alike, so rank 0's hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffering {
    /// The most that an aggregator handles at a time.
    pub buffer_bytes: u64,
    /// Windows are multiples of this.
    pub block_bytes: u64,
    pub aggregators: u64,
    pub reads: Switch,
    pub writes: Switch,
}

impl Buffering {
    pub fn to_words(self) -> [u64; 5] {
        [
            self.buffer_bytes,
            self.block_bytes,
            self.aggregators,
            self.reads as u64,
            self.writes as u64,
        ]
    }

    pub fn from_words([buffer_bytes, block_bytes, aggregators, reads, writes]: [u64; 5]) -> Self {
        let [reads, writes] = [reads, writes].map(|word| Switch::NAMES[word as usize].0);
        Self { buffer_bytes, block_bytes, aggregators, reads, writes }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hints {
    pub buffering: Buffering,
    /// Whether one rank may read the holes between its blocks, to save calls.
    pub sieving: Switch,
    /// Those of a file that is created, less the umask.
    pub permissions: u32,
}

impl Hints {
    pub fn new(aggregators: usize) -> Self {
        let buffering = Buffering {
            buffer_bytes: 16 << 20,
            block_bytes: LEAST_BUFFER_BYTES,
            aggregators: aggregators as u64,
            reads: Switch::Automatic,
            writes: Switch::Automatic,
        };
        Self { buffering, sieving: Switch::Automatic, permissions: 0o666 }
    }

    /// MPI lets a library ignore any hint, and programs give other libraries' keys and values.
    pub fn with(mut self, hints: &[Hint], ranks: usize) -> Self {
        for (key, value) in hints {
            self.apply(key, &value.trim().to_lowercase(), ranks);
        }
        self
    }

    fn apply(&mut self, key: &str, value: &str, ranks: usize) -> Option<()> {
        let number = || value.parse::<u64>().ok().filter(|&number| number > 0);
        let bytes = || number().map(|bytes| bytes.clamp(LEAST_BUFFER_BYTES, MOST_BUFFER_BYTES));
        let buffering = &mut self.buffering;
        match key {
            "cb_buffer_size" => buffering.buffer_bytes = bytes()?,
            "cb_block_size" | "striping_unit" => buffering.block_bytes = bytes()?,
            "cb_nodes" => buffering.aggregators = number()?.min(ranks as u64),
            "romio_cb_read" => buffering.reads = Switch::named(value)?,
            "romio_cb_write" => buffering.writes = Switch::named(value)?,
            "romio_ds_read" => self.sieving = Switch::named(value)?,
            "collective_buffering" => {
                for switch in [&mut buffering.reads, &mut buffering.writes] {
                    *switch = match (value.parse().ok()?, *switch) {
                        (false, _) => Switch::Disable,
                        (true, Switch::Disable) => Switch::Automatic,
                        (true, allowed) => allowed,
                    };
                }
            }
            "file_perm" => {
                self.permissions =
                    u32::from_str_radix(value, 8).ok().filter(|&mode| mode <= 0o777)?
            }
            _ => {}
        }
        Some(())
    }

    /// Those in force. Given back to [`Self::with`], they change nothing.
    pub fn pairs(&self) -> Vec<Hint> {
        let Buffering { buffer_bytes, block_bytes, aggregators, reads, writes } = self.buffering;
        let pairs = [
            ("collective_buffering", ([reads, writes] != [Switch::Disable; 2]).to_string()),
            ("cb_buffer_size", buffer_bytes.to_string()),
            ("cb_block_size", block_bytes.to_string()),
            ("cb_nodes", aggregators.to_string()),
            ("romio_cb_read", reads.name()),
            ("romio_cb_write", writes.name()),
            ("romio_ds_read", self.sieving.name()),
        ];
        pairs.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}
