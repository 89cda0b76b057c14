//! The ring's own source, run under loom in every interleaving and reordering that it allows.

#[path = "../src/ring.rs"]
mod ring;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::AtomicU32;

    pub fn prefetch_for_write(_: *const u8) {}

    pub fn needs_eviction() -> bool {
        false
    }

    pub unsafe fn evict(_: *const u8) {}
}

use loom::thread;
use ring::{Body, INLINE_BYTES, Memory, Reader, Slot, Writer};
use std::ptr::NonNull;
use std::rc::Rc;
use sync::{AtomicU32, UnsafeCell};

struct Storage {
    slots: Vec<Slot>,
    consumed: AtomicU32,
    /// Stands for a block of the pool, which frames point to.
    block: UnsafeCell<u32>,
}

impl Storage {
    fn new(capacity: u32) -> Rc<Self> {
        let body = Body { length: 0, head: [0; 16], data: [0; INLINE_BYTES] };
        let slots = (0..capacity)
            .map(|_| Slot { stamp: AtomicU32::new(0), body: UnsafeCell::new(body) })
            .collect();
        Rc::new(Self { slots, consumed: AtomicU32::new(0), block: UnsafeCell::new(0) })
    }

    fn ends(&self) -> (Writer, Reader) {
        let memory = Memory {
            slots: NonNull::from(self.slots.as_slice()).cast(),
            capacity: self.slots.len() as u32,
            consumed: NonNull::from(&self.consumed),
        };
        // SAFETY: each test calls this once, and joins its thread before the storage goes.
        unsafe { (Writer::new(memory), Reader::new(memory)) }
    }
}

fn pop(reader: &mut Reader, read: impl FnOnce(&Body)) -> bool {
    let popped = reader.pop_if(|body| {
        read(body);
        true
    });
    if popped {
        reader.release();
    }
    popped
}

fn until(mut attempt: impl FnMut() -> bool) {
    while !attempt() {
        thread::yield_now();
    }
}

#[test]
fn slots_arrive_whole_and_in_order_as_the_ring_wraps() {
    loom::model(|| {
        let storage = Storage::new(2);
        let (mut writer, mut reader) = storage.ends();
        let writing = thread::spawn(move || {
            for number in 1..=3 {
                until(|| {
                    writer.push(|body| {
                        (body.length, body.head, body.data[0]) =
                            (number, [number as u8; 16], number as u8)
                    })
                });
            }
        });
        for number in 1..=3 {
            until(|| {
                pop(&mut reader, |body| {
                    assert_eq!(
                        (body.length, body.head, body.data[0]),
                        (number, [number as u8; 16], number as u8)
                    )
                })
            });
        }
        writing.join().unwrap();
        assert!(!pop(&mut reader, |_| ()));
    });
}

#[test]
fn memory_that_a_frame_points_to_is_free_once_the_frame_counts_as_read() {
    loom::model(|| {
        let storage = Storage::new(4);
        let (mut writer, mut reader) = storage.ends();
        let shared = Rc::clone(&storage);
        let writing = thread::spawn(move || {
            for number in 1..=2 {
                until(|| writer.unread() == 0);
                // SAFETY: loom fails the test if this races with the reader.
                shared.block.with_mut(|block| unsafe { *block = number });
                assert!(writer.push(|_| ()));
            }
        });
        for number in 1..=2 {
            // SAFETY: loom fails the test if this races with the writer.
            let read_block = || storage.block.with(|block| unsafe { *block });
            until(|| pop(&mut reader, |_| assert_eq!(read_block(), number)));
        }
        writing.join().unwrap();
    });
}
