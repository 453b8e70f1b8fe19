use fastrand::Rng;

/// Messages on their way. While there are faults, some are lost, late or repeated.
pub struct Post<T>(Vec<(u64, T)>);

impl<T: Clone> Post<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn send(&mut self, env: &mut Env, message: T) {
        let copies = usize::from(!env.fault(15)) + usize::from(env.fault(15));
        for _ in 0..copies {
            let delay = if env.fault(10) { env.rng.u64(..12_000) } else { 0 };
            self.0.push((env.now + delay, message.clone()));
        }
    }

    pub fn arrivals(&mut self, now: u64) -> Vec<T> {
        self.0.extract_if(.., |(due, _)| *due <= now).map(|(_, message)| message).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// True time in milliseconds, and chance.
pub struct Env {
    pub now: u64,
    pub rng: Rng,
    pub faulty: bool,
}

impl Env {
    pub fn new(seed: u64) -> Self {
        Self { now: 0, rng: Rng::with_seed(seed), faulty: true }
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn fault(&mut self, one_in: u32) -> bool {
        self.faulty && self.one_in(one_in)
    }

    /// When a fault that begins now ends: some before a lease does, and some after.
    pub fn a_while(&mut self) -> u64 {
        self.now + self.rng.u64(..25_000)
    }
}

/// A clock that is set wrong and runs up to a fifth fast or slow.
#[derive(Clone, Copy)]
pub struct Clock {
    offset: u64,
    percent: u64,
}

impl Clock {
    pub fn skewed(rng: &mut Rng) -> Self {
        Self { offset: rng.u64(..86_400_000), percent: rng.u64(80..=120) }
    }

    pub fn read(self, now: u64) -> u64 {
        self.offset + now * self.percent / 100
    }
}
