//! Which thread's turn it is: a tournament, in which one key can change in logarithmic time.

/// Of a thread that has no more turns.
pub const NEVER: i64 = i64::MAX;

/// The leaves are in its second half, and each other node has the least key and thread beneath it.
pub struct Order(Vec<(i64, usize)>);

impl Order {
    pub fn new(thread_count: usize) -> Order {
        Order(vec![(NEVER, 0); 2 * thread_count.max(1)])
    }

    #[inline(always)]
    pub fn set(&mut self, thread: usize, key: i64) {
        let (mut node, mut least) = (self.0.len() / 2 + thread, (key, thread));
        self.0[node] = least;
        while node > 1 {
            let other = self.0[node ^ 1];
            least = std::hint::select_unpredictable(other.0 < least.0, other, least);
            node /= 2;
            self.0[node] = least;
        }
    }

    #[inline(always)]
    pub fn first(&self) -> Option<usize> {
        Some(self.0[1]).filter(|&(key, _)| key != NEVER).map(|(_, thread)| thread)
    }
}
