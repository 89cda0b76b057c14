//! Copies into and out of shared memory, where the C library's choices can be several times too slow.

use std::ptr::copy_nonoverlapping;

/// Copies `length` bytes, of which one side is likely to be in another core's cache.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    // SAFETY: the caller vouches for both. Two moves that overlap cover a short block with no call.
    unsafe {
        let both_ends = |width: usize| {
            copy_nonoverlapping(from, to, width);
            copy_nonoverlapping(from.add(length - width), to.add(length - width), width);
        };
        match length {
            8..=16 => both_ends(8),
            4..8 => both_ends(4),
            17..=32 => both_ends(16),
            #[cfg(target_arch = "x86_64")]
            1024.. if is_x86_feature_detected!("avx2") => copy_with_vectors(from, to, length),
            _ => copy_nonoverlapping(from, to, length),
        }
    }
}

/// For a long block, into lines that another core has read. Where their stores would wait for that core's cache, they go
/// to memory. That costs a third more if the two cores share a cache, and saves half if they do not.
pub fn copy_over_shared(from: &[u8], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if crate::sync::needs_eviction() {
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        // SAFETY: any bytes are a vector.
        let (head, vectors, tail) = unsafe { to.align_to_mut::<__m128i>() };
        let (first, rest) = from.split_at(head.len());
        let (sources, last) = rest.as_chunks::<16>();
        head.copy_from_slice(first);
        tail.copy_from_slice(last);
        // SAFETY: each pair is of 16 bytes, and the fence orders these stores before all later ones.
        unsafe {
            for (vector, source) in vectors.iter_mut().zip(sources) {
                _mm_stream_si128(vector, _mm_loadu_si128(source.as_ptr().cast()));
            }
            _mm_sfence();
        }
        return;
    }
    to.copy_from_slice(from);
}

/// glibc copies blocks of a few KiB and more with `rep movsb`. Between two cores of an AMD processor
/// that is no faster at best, and two to ten times slower for some pairs of addresses.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline(never)]
unsafe fn copy_with_vectors(from: *const u8, to: *mut u8, length: usize) {
    use std::arch::x86_64::{_mm256_loadu_si256, _mm256_store_si256};
    const LINE_BYTES: usize = 64;
    const PAGE_BYTES: usize = 4096;
    /// Longer than any piece of a message, which another core copies at the same time.
    const FOUR_STREAMS_BYTES: usize = 64 << 10;

    // SAFETY: the caller vouches for `length` bytes, which is more than two lines; `at` is on a line of `to`.
    unsafe {
        let copy_line = |at: usize| {
            let [low, high] = [at, at + 32].map(|at| _mm256_loadu_si256(from.add(at).cast()));
            _mm256_store_si256(to.add(at).cast(), low);
            _mm256_store_si256(to.add(at + 32).cast(), high);
        };
        copy_nonoverlapping(from, to, LINE_BYTES);
        let mut done = to.align_offset(LINE_BYTES);
        // The processor prefetches within a page. Two streams keep twice as many lines on their way.
        if length >= FOUR_STREAMS_BYTES {
            let quarter = ((length - done) / (4 * LINE_BYTES) - 16) * LINE_BYTES;
            for at in (done..done + quarter).step_by(LINE_BYTES) {
                (0..4).for_each(|stream| copy_line(at + stream * quarter));
            }
            done += 4 * quarter;
        } else if length >= 2 * PAGE_BYTES {
            // Streams that are whole pages apart would compete for the same cache sets.
            let half = ((length - done) / (2 * LINE_BYTES) - 4) * LINE_BYTES;
            for at in (done..done + half).step_by(LINE_BYTES) {
                copy_line(at);
                copy_line(at + half);
            }
            done += 2 * half;
        }
        while done + 2 * LINE_BYTES <= length {
            copy_line(done);
            copy_line(done + LINE_BYTES);
            done += 2 * LINE_BYTES;
        }
        let tail = length - 2 * LINE_BYTES;
        copy_nonoverlapping(from.add(tail), to.add(tail), 2 * LINE_BYTES);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_and_offset_copies_exactly_its_bytes() {
        let source: Vec<u8> = (0..66_000u32).map(|index| (index % 251 + 1) as u8).collect();
        let mut target = vec![0u8; source.len()];

        for length in (0..70).chain(1020..1180).chain(8190..8330).chain([65_535, 65_536, 65_799]) {
            for start in 0..=64 {
                target.fill(0);
                // SAFETY: both ranges lie in their vectors.
                unsafe { super::copy(source.as_ptr(), target.as_mut_ptr().add(start), length) };
                assert_eq!(target[start..start + length], source[..length]);
                assert!(
                    target[..start].last().is_none_or(|&byte| byte == 0)
                        && target[start + length] == 0
                );
            }
        }
    }
}
