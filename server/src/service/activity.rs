//! Whether the cores are at work for someone who waits, so that indexing can give way.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Activity(watch::Sender<usize>);

/// Counts until it is dropped.
pub struct Busy(watch::Sender<usize>);

impl Activity {
    pub fn begin(&self) -> Busy {
        self.0.send_modify(|count| *count += 1);
        Busy(self.0.clone())
    }

    pub fn is_idle(&self) -> bool {
        *self.0.borrow() == 0
    }

    pub async fn idle(&self) {
        _ = self.0.subscribe().wait_for(|&count| count == 0).await;
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
