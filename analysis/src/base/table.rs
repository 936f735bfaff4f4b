//! Vectors with typed indexes, so that an index of one table cannot be used on another.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use derive_more::{Deref, DerefMut};

pub trait TableIndex: Copy {
    fn new(position: usize) -> Self;
    fn position(self) -> usize;
}

macro_rules! table_indexes {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u32);

        impl $crate::base::table::TableIndex for $name {
            fn new(position: usize) -> Self {
                Self(position as u32)
            }

            fn position(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

pub(crate) use table_indexes;

table_indexes! {
    ProcessIndex,
    ThreadIndex,
    PlatformIndex,
    /// Also the device's `id` in JSON and CSV.
    DeviceIndex,
    ContextIndex,
    /// Also the queue's number in every output.
    QueueIndex,
    MemoryIndex,
    ProgramIndex,
    KernelIndex,
    UserEventIndex,
    StackIndex,
    /// Valid in one [`crate::Run`], as are the next three.
    CallIndex,
    /// [`crate::Run::id`] gives the number that users see.
    CommandIndex,
    SiteIndex,
    OperationIndex,
}

#[derive(Clone, Debug, Deref, DerefMut)]
pub struct Table<I, T> {
    #[deref(forward)]
    #[deref_mut(forward)]
    pub(crate) items: Vec<T>,
    index: PhantomData<I>,
}

impl<I: TableIndex, T> Table<I, T> {
    pub fn push(&mut self, item: T) -> I {
        self.items.push(item);
        I::new(self.items.len() - 1)
    }

    pub fn indexes(&self) -> impl DoubleEndedIterator<Item = I> + Clone + use<I, T> {
        (0..self.items.len()).map(I::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.items.iter().enumerate().map(|(position, item)| (I::new(position), item))
    }

    /// A table with one value for each item of this one.
    pub fn map<U>(&self, value: impl FnMut(&T) -> U) -> Table<I, U> {
        self.items.iter().map(value).collect()
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, index: PhantomData }
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<I: TableIndex, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, index: I) -> &T {
        &self.items[index.position()]
    }
}

impl<I: TableIndex, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.items[index.position()]
    }
}
