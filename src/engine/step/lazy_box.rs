//! Keeps a run of many commands small, since a command uses few of the parts of a step's state.

use std::ops::{Deref, DerefMut};

/// A value that takes no memory until it is first changed.
#[derive(Clone, Debug, Default)]
pub struct LazyBox<T>(Option<Box<T>>);

/// A type with one default value that every unchanged [`LazyBox`] shares.
pub trait SharedDefault: Default + 'static {
    fn shared_default() -> &'static Self;
}

macro_rules! shared_default {
    ($($name:ty),+) => {$(
        impl super::lazy_box::SharedDefault for $name {
            fn shared_default() -> &'static Self {
                static DEFAULT: std::sync::LazyLock<$name> = std::sync::LazyLock::new(<$name>::default);
                &DEFAULT
            }
        }
    )+};
}
pub(super) use shared_default;

impl<T> LazyBox<T> {
    /// Applies `change` only if the value is allocated. Use it for changes that keep the default.
    pub fn update_if_set(&mut self, change: impl FnOnce(&mut T)) {
        self.0.as_deref_mut().map(change);
    }
}

impl<T: SharedDefault> Deref for LazyBox<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::shared_default())
    }
}

impl<T: SharedDefault> DerefMut for LazyBox<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}

impl<T: SharedDefault + PartialEq> PartialEq for LazyBox<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
