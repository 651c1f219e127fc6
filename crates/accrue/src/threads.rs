//! The two ways in which a run works on its source and its target at once.

use std::collections::VecDeque;
use std::sync::mpsc::channel;

use crate::connectors::{Batches, Sink};
use crate::{Error, Result};

/// With so many batches or bytes waiting for the target, the source waits too. Targets take rows in fits and starts.
const MOST_BATCHES: usize = 8;
const MOST_BYTES: usize = 24 << 20;

/// Works on the source and on the target at the same time.
pub fn both<A: Send, B>(
    source: impl FnOnce() -> Result<A> + Send,
    target: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let source = scope.spawn(source);
        let target = target();
        Ok((source.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, target?))
    })
}

/// Has `write` take the batches of `read` as they come. If either fails, so does the other, with the first error.
pub fn pipe<A: Send>(
    read: impl FnOnce(Sink<'_>) -> Result<A> + Send,
    write: impl FnOnce(Batches<'_>) -> Result<()>,
) -> Result<A> {
    let ((sender, receiver), (took, taken)) = (channel(), channel());
    let produce = move || {
        let mut sizes = VecDeque::new();
        let outcome = read(&mut |batch| {
            sizes.push_back(batch.bytes());
            sender.send(Ok(batch)).map_err(|_| Error::cancelled())?;
            while sizes.len() > MOST_BATCHES || sizes.iter().sum::<usize>() > MOST_BYTES {
                taken.recv().map_err(|_| Error::cancelled())?;
                sizes.pop_front();
            }
            Ok(())
        });
        Ok(outcome.map_err(|error| sender.send(Err(error))).ok())
    };
    let consume = move || {
        // The reader may have ended, and then has no need to know.
        write(&mut receiver.into_iter().inspect(|_| _ = took.send(())))
    };
    both(produce, consume)?.0.ok_or_else(|| Error::failed("the target stopped taking rows"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Batch;

    #[test]
    fn either_end_of_a_pipe_stops_the_other_with_its_error() {
        let endless = |each: Sink<'_>| std::iter::repeat_with(|| Batch::empty(1)).try_for_each(each);
        assert_eq!(pipe(endless, |_| Err(Error::failed("full"))).unwrap_err().message(), "full");
        let broken = |each: Sink<'_>| each(Batch::empty(1)).and(Err::<(), _>(Error::failed("cut")));
        let drain = |batches: Batches<'_>| batches.collect::<Result<Vec<_>>>().map(drop);
        assert_eq!(pipe(broken, drain).unwrap_err().message(), "cut");
    }
}
