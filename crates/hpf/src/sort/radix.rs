//! Sorts one rank's keys by the highest bits in which they differ, and then each group that is alike in those.

/// Up to so many, comparing is quicker.
const FEW: usize = 48;
/// So many bytes of keys stay in a core's caches through several passes.
const CACHED_BYTES: usize = 1 << 21;
/// With more places to write to, a pass would lose them from the cache.
const DIGIT_BITS: u32 = 11;

/// Which buffer has the result.
#[derive(PartialEq)]
pub enum End {
    Own,
    Spare,
}

/// The keys are alike before `word`. `spare` is as long as they are.
pub fn sort<const WIDTH: usize>(
    keys: &mut [[u64; WIDTH]],
    spare: &mut [[u64; WIDTH]],
    word: usize,
) -> End {
    if keys.len() <= FEW {
        keys.sort_unstable();
    }
    // Passes keep the order of like keys, so this also spares a grade's positions.
    if keys.len() <= FEW || keys.is_sorted() {
        return End::Own;
    }
    let (least, most) = keys
        .iter()
        .fold((u64::MAX, 0), |(least, most), it| (it[word].min(least), it[word].max(most)));
    let Some(top) = (most - least).checked_ilog2() else { return sort(keys, spare, word + 1) };
    let leading = |bits: u32| {
        let shift = (top + 1).saturating_sub(bits);
        move |key: &[u64; WIDTH]| ((key[word] - least) >> shift) as usize
    };

    if size_of_val(keys) > CACHED_BYTES {
        let (digit, mut places) = (leading(DIGIT_BITS), vec![0; 1 << DIGIT_BITS]);
        keys.iter().for_each(|key| places[digit(key)] += 1);
        deal(keys, spare, &mut places, digit);
        for (&start, &end) in [0].iter().chain(&places).zip(&places) {
            sort_in_place(&mut spare[start..end], keys, word);
        }
        return End::Spare;
    }
    // Two digits, with enough values that few keys share theirs.
    let bits = (keys.len().ilog2() / 2 + 3).min(DIGIT_BITS);
    let (both, mut places) = (leading(2 * bits), vec![0; 2 << bits]);
    let (low, high) = (|key: &_| both(key) & ((1 << bits) - 1), |key: &_| both(key) >> bits);
    let (low_places, high_places) = places.split_at_mut(1 << bits);
    for key in &*keys {
        low_places[low(key)] += 1;
        high_places[high(key)] += 1;
    }
    deal(keys, spare, low_places, low);
    deal(spare, keys, high_places, high);
    for group in keys.chunk_by_mut(|a, b| both(a) == both(b)).filter(|it| it.len() > 1) {
        sort_in_place(group, spare, word);
    }
    End::Own
}

/// Each group borrows the start of `room`, which so stays in the cache.
fn sort_in_place<const WIDTH: usize>(
    keys: &mut [[u64; WIDTH]],
    room: &mut [[u64; WIDTH]],
    word: usize,
) {
    let spare = &mut room[..keys.len()];
    if sort(keys, spare, word) == End::Spare {
        keys.copy_from_slice(spare);
    }
}

/// `places` comes with the count of each digit, and is left with where its keys end.
fn deal<Key: Copy>(
    from: &[Key],
    to: &mut [Key],
    places: &mut [usize],
    digit: impl Fn(&Key) -> usize,
) {
    places.iter_mut().fold(0, |sum, place| sum + std::mem::replace(place, sum));
    for key in from {
        let place = &mut places[digit(key)];
        to[*place] = *key;
        *place += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_any_spread_and_number_come_out_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [0, FEW + 1, 5000, CACHED_BYTES / 16 + 1000] {
            // Few values, all values, every magnitude, and a crowd with one far away.
            for spread in 0..4 {
                let mut word = |at| match spread {
                    0 => random.u64(..3),
                    1 => random.u64(..),
                    2 => random.u64(..) >> random.u32(..64),
                    _ if at == 7 => u64::MAX,
                    _ => random.u64(..1000),
                };
                let mut keys = Vec::from_iter((0..length).map(|at| [word(at), word(at)]));
                let (mut expected, mut spare) = (keys.clone(), keys.clone());
                expected.sort();
                sort_in_place(&mut keys, &mut spare, 0);
                assert!(keys == expected, "{length} keys of spread {spread}");
            }
        }
    }
}
