mod claude;
mod support;
