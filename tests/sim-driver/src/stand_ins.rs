//! Host code that stands in for the samples' kernels, found by name.
//!
//! The costs are set so that a command lasts several times as long as its stand-in really takes.

use std::cell::Cell;

use clscope_samples::reference::{escape_time, negative, stretch};

use crate::api::buffer::Region;

/// The cost of one round of a small integer loop.
const ROUND: u64 = 8;

pub enum Value {
    Scalar(u64),
    Buffer(Region),
}

impl Value {
    pub fn scalar(bytes: &[u8]) -> Self {
        Self::Scalar(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}

pub struct Launch {
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub arguments: Vec<Value>,
}

impl Launch {
    pub fn scalar(&self, index: usize) -> u64 {
        match self.arguments[index] {
            Value::Scalar(value) => value,
            Value::Buffer(_) => panic!("argument {index} is a buffer"),
        }
    }

    fn uint(&self, index: usize) -> u32 {
        self.scalar(index) as u32
    }

    fn words(&self, index: usize) -> &[Cell<u32>] {
        let Value::Buffer(region) = &self.arguments[index] else {
            panic!("argument {index} is not a buffer")
        };
        // SAFETY: the region keeps its memory alive, and one piece of work runs at a time.
        unsafe { std::slice::from_raw_parts(region.address() as _, region.bytes.len() / 4) }
    }

    fn ids(&self, axis: usize) -> std::ops::Range<usize> {
        self.offset[axis]..self.offset[axis] + self.global[axis]
    }

    /// Sets each work-item's word of a buffer.
    fn store(&self, index: usize, value: impl Fn(usize) -> u32) {
        let words = &self.words(index)[self.ids(0)];
        words.iter().zip(self.ids(0)).for_each(|(word, id)| word.set(value(id)));
    }
}

pub struct StandIn {
    pub operations_per_item: fn(&Launch) -> u64,
    pub run: fn(&Launch),
}

/// A kernel that is not known takes time and changes nothing.
pub fn find(name: &[u8]) -> StandIn {
    let new = |operations_per_item, run| StandIn { operations_per_item, run };
    match name {
        b"jacobi" => new(|_| 3, jacobi),
        b"derive_keys" => new(|launch| ROUND * launch.scalar(3), derive_keys),
        b"encrypt" => new(|launch| 1 + ROUND * launch.scalar(3), encrypt),
        b"seed" => new(|_| 1, seed),
        b"scramble" => new(|launch| 2 * launch.scalar(1), scramble),
        b"sum_blocks" => new(|launch| launch.scalar(2), sum_blocks),
        b"mandelbrot" => new(|launch| 4 * launch.scalar(2), mandelbrot),
        b"integrate" => new(|launch| ROUND * launch.scalar(3), integrate),
        b"negative" => new(|_| 1, invert),
        _ => new(|_| 1, |_| ()),
    }
}

fn jacobi(launch: &Launch) {
    let (pitch, columns) = (launch.scalar(2) as usize, launch.global[0]);
    for first in launch.ids(1).map(|row| (row + 1) * pitch + 1) {
        let starts = [first - 1, first + 1, first - pitch, first + pitch];
        let neighbours = starts.map(|start| &launch.words(0)[start..][..columns]);
        for (column, cell) in launch.words(1)[first..][..columns].iter().enumerate() {
            let sum: f32 = neighbours.iter().map(|row| f32::from_bits(row[column].get())).sum();
            cell.set((0.25 * sum).to_bits());
        }
    }
}

fn derive_keys(launch: &Launch) {
    let (secrets, salts, rounds) = (launch.words(0), launch.words(1), launch.uint(3));
    launch.store(2, |id| stretch(secrets[id].get().wrapping_add(salts[id].get()), rounds));
}

fn encrypt(launch: &Launch) {
    let (plain, key, rounds) = (launch.words(0), launch.uint(2), launch.uint(3));
    launch.store(1, |id| plain[id].get() ^ stretch(key.wrapping_add(id as u32), rounds));
}

fn seed(launch: &Launch) {
    let first = launch.uint(1);
    launch.store(0, |id| first.wrapping_add(id as u32));
}

fn scramble(launch: &Launch) {
    let (state, rounds) = (launch.words(0), launch.uint(1));
    launch.store(0, |id| stretch(state[id].get(), rounds));
}

fn sum_blocks(launch: &Launch) {
    let (state, block) = (launch.words(0), launch.scalar(2) as usize);
    launch.store(1, |id| {
        state[id * block..][..block].iter().map(Cell::get).fold(0, u32::wrapping_add)
    });
}

fn mandelbrot(launch: &Launch) {
    let (picture, side, limit) = (launch.words(0), launch.uint(1), launch.uint(2));
    let rows = launch.ids(1).map(|id| launch.scalar(3) as usize + id);
    for (row, column) in rows.flat_map(|row| launch.ids(0).map(move |column| (row, column))) {
        picture[row * side as usize + column].set(escape_time(
            column as u32,
            row as u32,
            side,
            limit,
        ));
    }
}

fn integrate(launch: &Launch) {
    let (first, slices) = (launch.scalar(1) as usize, launch.scalar(2) as f64);
    let primitive = |slice: usize| 4.0 * ((first + slice) as f64 / slices).atan();
    launch.store(0, |id| ((primitive(id + 1) - primitive(id)) as f32).to_bits());
}

fn invert(launch: &Launch) {
    let frame = launch.words(0);
    launch.store(1, |id| negative(frame[id].get()));
}
