//! Host code that stands in for the samples' kernels, found by name.

use crate::api::buffer::Region;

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
}

pub struct StandIn {
    pub operations_per_item: fn(&Launch) -> u64,
    pub run: fn(&Launch),
}

/// A kernel that is not known takes time and changes nothing.
pub fn find(_name: &[u8]) -> StandIn {
    StandIn { operations_per_item: |_| 100, run: |_| () }
}
