mod state;
mod word_count;
