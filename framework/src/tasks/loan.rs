//! Lending threads to work that needs all of them at once.
//!
//! A job may wait on a deque for as long as every thread is busy, so work whose threads wait for each
//! other cannot be made of plain jobs. A loan first asks for volunteers, and then cuts the work into
//! as many parts as it has threads. So each part has a thread to itself from the start.
//!
//! A volunteer signs the roster under its lock, and the caller takes the roster under the same lock.
//! So a thread is either on it and gets a part, or finds it gone and leaves at once. The caller
//! publishes the parts and then wakes those on the roster, as `sleep` asks of a waker.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::TaskManager;
use super::pool::Local;
use super::region::{Payload, Region};
use super::sleep::{Patience, Sleeper};
use crate::sync::{AtomicBool, AtomicUsize, Mutex, Ordering};

/// A caller spins for volunteers this long, and after that naps between looks.
const SPIN: Duration = Duration::from_millis(1);
const NAP: Duration = Duration::from_micros(50);

/// What a caller asks for. All counts of threads include the caller.
pub(crate) struct Terms<'a> {
    pub threads: usize,
    /// How long it is worth waiting for the rest, with this many at hand.
    pub longest_wait: &'a dyn Fn(usize) -> Duration,
    /// Whether the thread that calls this is able to take a part.
    pub can_volunteer: fn() -> bool,
}

struct Loan<P> {
    /// The volunteers' seats. `None` once the caller has stopped waiting.
    roster: Mutex<Option<SmallVec<[usize; 16]>>>,
    /// The roster's length, for the caller to poll without the lock.
    signed: AtomicUsize,
    parts: Mutex<Vec<P>>,
    is_dealt: AtomicBool,
}

impl<P> Loan<P> {
    /// Signs the roster if it is still open, and says whether it was.
    fn sign(&self, local: &Local) -> bool {
        let mut roster = self.roster.lock();
        let Some(seats) = &mut *roster else { return false };
        seats.push(local.index);
        self.signed.store(seats.len(), Ordering::Relaxed);
        true
    }

    /// `None` if the caller panicked while it made the parts.
    fn await_part(&self, local: &Local) -> Option<P> {
        let is_dealt = || self.is_dealt.load(Ordering::Acquire);
        let mut patience = Patience::new(local.pool.crowded);
        while !is_dealt() {
            if !patience.pause() {
                local.pool.sleep.sleep(&local.seat().bed, &local.parker, Sleeper::Lent, is_dealt);
            }
        }
        self.parts.lock().pop()
    }

    fn await_volunteers(&self, local: &Local, terms: &Terms<'_>) {
        let (start, mut patience) = (Instant::now(), Patience::new(local.pool.crowded));
        patience.extend(start + SPIN);
        loop {
            let at_hand = 1 + self.signed.load(Ordering::Relaxed);
            if at_hand == terms.threads || start.elapsed() >= (terms.longest_wait)(at_hand) {
                return;
            }
            if !patience.pause() {
                std::thread::sleep(NAP);
            }
        }
    }
}

impl TaskManager {
    /// Gathers up to `terms.threads` threads, has `deal` make a part for each, and runs all the parts
    /// at the same time. The first is the caller's.
    pub(crate) fn borrow_threads<P: Send>(
        &self,
        terms: &Terms<'_>,
        deal: impl FnOnce(usize) -> Vec<P>,
        run: impl Fn(P) + Sync,
    ) {
        let loan = Loan {
            roster: Mutex::new(Some(SmallVec::new())),
            signed: AtomicUsize::new(0),
            parts: Mutex::new(Vec::new()),
            is_dealt: AtomicBool::new(false),
        };
        let can_volunteer = terms.can_volunteer;
        let volunteer = |region: &Region, payload: Payload, local: &Local| {
            if !can_volunteer() || !loan.sign(local) {
                return payload.number;
            }
            // SAFETY: the halves add up to all but the one credit that is returned.
            unsafe {
                invite(region, local, payload.number / 2);
                invite(region, local, (payload.number - 1) / 2);
            }
            if let Some(part) = loan.await_part(local) {
                region.catch(|| run(part));
            }
            1
        };
        let lead = |region: &Region, local: &Local| {
            // SAFETY: these are all the region's credits.
            unsafe { invite(region, local, terms.threads - 1) };
            loan.await_volunteers(local, terms);
            let roster = loan.roster.lock().take().unwrap_or_default();
            let mut own = None;
            region.catch(|| {
                let mut parts = deal(1 + roster.len());
                own = Some(parts.remove(0));
                *loan.parts.lock() = parts;
            });
            loan.is_dealt.store(true, Ordering::Release);
            if !roster.is_empty() && local.pool.sleep.anyone_asleep() {
                for seat in roster {
                    local.pool.sleep.wake(&local.pool.seats[seat].bed, Sleeper::Lent);
                }
            }
            if let Some(part) = own {
                region.catch(|| run(part));
            }
            0
        };
        // SAFETY: `lead` hands all the credits on, and each volunteer returns those that it keeps.
        self.with_seat(|local| unsafe { local.fork(terms.threads - 1, &volunteer, |region| lead(region, local)) });
    }
}

/// Offers a job that stands for some volunteers. Whoever takes it passes the rest on in halves, so that
/// sleeping threads wake each other.
///
/// # Safety
/// The caller gives up a credit for each.
unsafe fn invite(region: &Region, local: &Local, volunteers: usize) {
    if volunteers > 0 {
        // SAFETY: the job gets those credits.
        local.offer(unsafe { region.job(Payload::number(volunteers)) });
    }
}
