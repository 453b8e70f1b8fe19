mod expressions;
mod state;
mod word_count;
mod yardsticks;
