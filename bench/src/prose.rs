//! Generates non-repeating pseudo-English and pseudo-Japanese text that the compression dictionary was not trained on.
//! As in natural language, a few words are very common and most are rare.

use std::sync::LazyLock;

use fastrand::Rng;

const VOCABULARY_SIZE: usize = 5_000;
const ONSETS: &str = "b c d f g h l m n p r s t v w st tr pl ch th";
const VOWELS: &str = "a e i o u ea ou";
const CODAS: [&str; 10] = ["", "", "", "n", "r", "s", "t", "l", "ng", "d"];
/// Roughly the number of kanji in common use.
const KANJI_COUNT: u32 = 2_000;
const PARTICLES: &str = "の に を は が で と も する した します です ません から、 ので、 ください。 しました。";

static ENGLISH: LazyLock<Vec<String>> = LazyLock::new(|| generate_vocabulary(generate_english_word));
static JAPANESE: LazyLock<Vec<String>> = LazyLock::new(|| generate_vocabulary(generate_japanese_word));

/// Generates at most `bytes` bytes of text. Each paragraph is in a single language.
pub fn generate_text(rng: &mut Rng, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        let is_english = rng.bool();
        for _ in 0..rng.usize(20..80) {
            let (words, separator) =
                if is_english { (&ENGLISH, " ") } else { (&JAPANESE, choose_word(rng, PARTICLES)) };
            text.extend([&words[sample_log_uniform(rng, 1, VOCABULARY_SIZE) - 1], separator]);
        }
        text.push('\n');
    }
    text.truncate(text.floor_char_boundary(bytes));
    text
}

/// Returns a log-uniform random number between `low` and `high`.
pub fn sample_log_uniform(rng: &mut Rng, low: usize, high: usize) -> usize {
    (low as f64 * (high as f64 / low as f64).powf(rng.f64())) as usize
}

/// Returns a random word of the space-separated `choices`.
pub fn choose_word(rng: &mut Rng, choices: &'static str) -> &'static str {
    rng.choice(Vec::from_iter(choices.split(' '))).expect("there is a choice")
}

/// Generates a vocabulary with `word`. The most frequent words come first, and are the shortest.
fn generate_vocabulary(word: fn(&mut Rng, usize) -> String) -> Vec<String> {
    let mut rng = Rng::with_seed(0);
    (1..=VOCABULARY_SIZE).map(|rank| word(&mut rng, 1 + rank.ilog(30) as usize)).collect()
}

fn generate_english_word(rng: &mut Rng, syllables: usize) -> String {
    (0..syllables)
        .flat_map(|_| [choose_word(rng, ONSETS), choose_word(rng, VOWELS), CODAS[rng.usize(..CODAS.len())]])
        .collect()
}

fn generate_japanese_word(rng: &mut Rng, length: usize) -> String {
    if rng.u8(..4) == 0 {
        return (0..length + 2).map(|_| rng.char('ァ'..='ン')).collect();
    }
    (0..length.min(2)).filter_map(|_| char::from_u32(u32::from('一') + 10 * rng.u32(..KANJI_COUNT))).collect()
}
