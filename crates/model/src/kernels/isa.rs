//! Chooses vector instructions at run time.

use super::simd::{Portable, Simd};

/// Work that is compiled once for each instruction set. `run` must be `#[inline(always)]`.
pub trait Kernel {
    fn run<S: Simd>(self, simd: S);
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16,
    #[cfg(target_arch = "x86_64")]
    Amx,
    /// AVX-512's tiles and its bf16 products, in portable code.
    #[cfg(test)]
    Emulated,
}

impl Isa {
    #[cfg(test)]
    pub(super) const EMULATED: Self = Self(Kind::Emulated);

    /// The best comes last.
    pub fn available() -> Vec<Self> {
        let kinds = [
            (Kind::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, is_x86_feature_detected!("avx512bw")),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512Bf16, is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512bf16")),
            #[cfg(target_arch = "x86_64")]
            (
                Kind::Amx,
                is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512bf16")
                    && super::amx::is_granted(),
            ),
        ];
        kinds.into_iter().filter(|&(_, is_there)| is_there).map(|(kind, _)| Self(kind)).collect()
    }

    /// The best that the CPU has, or the one that `EAR_SIMD` names.
    pub fn chosen() -> Result<Self, String> {
        let (available, wish) = (Self::available(), std::env::var("EAR_SIMD").unwrap_or_default());
        available.iter().copied().rfind(|isa| wish.is_empty() || isa.name() == wish).ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
            format!("EAR_SIMD is {wish:?}, and this CPU has {}", names.join(", "))
        })
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512Bf16 => "avx512-bf16",
            #[cfg(target_arch = "x86_64")]
            Kind::Amx => "amx",
            #[cfg(test)]
            Kind::Emulated => "emulated",
        }
    }

    pub(super) fn run(self, kernel: impl Kernel) {
        // SAFETY: `available` makes each kind only where the CPU has its features.
        match self.0 {
            Kind::Portable => kernel.run(Portable::<false, false>),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => unsafe { super::x86::with_avx2(kernel) },
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => unsafe { super::x86::with_avx512(kernel) },
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512Bf16 => unsafe { super::x86::with_avx512_bf16(kernel) },
            #[cfg(target_arch = "x86_64")]
            Kind::Amx => unsafe { super::x86::with_amx(kernel) },
            #[cfg(test)]
            Kind::Emulated => kernel.run(Portable::<true, true>),
        }
    }

    /// Whether the left side of a bf16 product is rounded to bf16 too.
    pub(super) fn has_dot(self) -> bool {
        struct Ask<'a>(&'a mut bool);
        impl Kernel for Ask<'_> {
            fn run<S: Simd>(self, _: S) {
                *self.0 = S::HAS_DOT;
            }
        }
        let mut answer = false;
        self.run(Ask(&mut answer));
        answer
    }
}
