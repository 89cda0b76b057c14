//! One call from Fortran: its arguments become C's, and C's results become Fortran's.

use crate::attributes::{self, Width};
use crate::constants::{ERR_IN_STATUS, SUCCESS, UNDEFINED};
use crate::routine::{MOST_PARAMETERS, Routine, Step, Style};
use crate::word::Word;
use crate::{c, callbacks, sections, sentinels, staging, text};

/// Fortran's arguments, then `ierror`, then the lengths of the strings.
pub type Words = [Word; MOST_PARAMETERS + 1];

/// A call in the making.
pub struct Call {
    pub routine: &'static Routine,
    pub words: Words,
    style: Style,
    /// What is to be done with C's error code. These also own the memory that C's arguments point to.
    endings: Vec<Box<dyn FnOnce(i32)>>,
}

/// Calls `function`, which is one of `routine`'s two.
#[inline(always)]
pub unsafe fn run(
    routine: &'static Routine,
    function: unsafe extern "C" fn(),
    style: Style,
    words: Words,
    site: f64,
) {
    let mut call = Call { routine, words, style, endings: Vec::new() };
    let mut arguments = c::Arguments::default();
    // SAFETY: the table says what each word is.
    unsafe {
        staging::watch(&mut call);
        let described =
            if style == Style::Described { sections::resolve(&mut call) } else { Ok(()) };
        let mut position = 0;
        for &step in routine.steps() {
            let word = call.words[position];
            // A chain of comparisons is predicted better than a jump table.
            if step == Step::Integer {
                arguments.push(word.get::<i32>().into());
            } else if step == Step::Reference || step == Step::Requests {
                arguments.push(word);
            } else if step.is_buffer() {
                arguments.push(sentinels::buffer(word));
            } else if step == Step::Status {
                arguments.push(sentinels::status(word));
            } else if step == Step::Wide {
                arguments.push_wide(word.get());
            } else {
                arguments.push(call.convert(step, position));
            }
            position += usize::from(step != Step::Omitted);
        }
        let code = described.map_or_else(c::raise, |()| arguments.pass_to(function, site));
        while let Some(ending) = call.endings.pop() {
            ending(code);
        }
        // `mpi_f08` lets a program leave it out.
        let error = call.words[position];
        if routine.reports && error != Word::NULL {
            error.set(code);
        }
    }
}

impl Call {
    /// Has `ending` run when the C function returns, with its error code.
    pub fn afterwards(&mut self, ending: impl FnOnce(i32) + 'static) {
        self.endings.push(Box::new(ending));
    }

    /// The address of `values`, which last until the C function returns. Then `ending` gets them.
    pub fn lend<T: 'static>(
        &mut self,
        mut values: Vec<T>,
        ending: impl FnOnce(&[T], i32) + 'static,
    ) -> Word {
        let address = Word::at(values.as_mut_ptr());
        self.afterwards(move |code| ending(&values, code));
        address
    }

    /// [`Self::lend`], for an input.
    pub fn keep<T: 'static>(&mut self, values: Vec<T>) -> Word {
        self.lend(values, |_, _| {})
    }

    /// The length of the string at `position`. Older compilers pass only 32 bits of it.
    pub fn length_of(&self, position: usize) -> isize {
        let steps = self.routine.steps();
        let earlier = steps[..position].iter().filter(|step| step.has_length()).count();
        self.words[steps.len() + 1 + earlier].0 as i32 as isize
    }

    /// C's argument for the less common steps.
    #[inline(never)]
    unsafe fn convert(&mut self, step: Step, position: usize) -> Word {
        let (word, words) = (self.words[position], self.words);
        // SAFETY: the step says what the word is, and what its neighbours are.
        unsafe {
            match step {
                Step::Omitted => Word::NULL,
                Step::Address => word.get(),
                Step::Keyval => attributes::key_for_c(word.get()).into(),
                Step::Weights => sentinels::weights(word),
                Step::ErrorCodes => sentinels::error_codes(word),
                Step::Detached if self.style == Style::Classic => self.keep(vec![Word::NULL]),
                Step::Detached => word,
                Step::File => c::PMPI_File_f2c(word.get()),
                Step::FileOut => {
                    // Only closing reads the handle, and it has no other argument.
                    let old = if position == 0 { c::PMPI_File_f2c(word.get()) } else { Word::NULL };
                    self.lend(vec![old], move |file, _| word.set(c::PMPI_File_c2f(file[0])))
                }
                Step::Index => {
                    word.set(UNDEFINED);
                    self.afterwards(move |_| count_from_one(word.array(1)));
                    word
                }
                Step::Indices => {
                    self.afterwards(move |code| {
                        if code == SUCCESS || c::class_of(code) == ERR_IN_STATUS {
                            count_from_one(word.array(words[position - 1].get::<i32>() as isize));
                        }
                    });
                    word
                }
                Step::IntegersAsAddresses => {
                    let integers = word.array::<i32>(words[0].get::<i32>() as isize);
                    self.keep(integers.iter().map(|&integer| integer as isize).collect())
                }
                // The difference between two addresses survives the loss of their upper halves.
                Step::AddressAsInteger => {
                    self.lend(vec![0_isize], move |address, _| word.set(address[0] as i32))
                }

                Step::Text | Step::Name => text::input(self, position, step == Step::Text),
                Step::TextOut => text::output(self, position),
                Step::Capacity => text::capacity(self, word),
                Step::Commands | Step::Arguments | Step::ArgumentLists => {
                    text::for_spawning(self, position, step)
                }

                Step::Attribute => attributes::store(self, Width::Address),
                Step::IntegerAttribute => attributes::store(self, Width::Integer),
                Step::AttributeOut => attributes::fetch(self, Width::Address),
                Step::IntegerAttributeOut => attributes::fetch(self, Width::Integer),
                Step::CopyCallback => Word::at(attributes::copy as *const ()),
                Step::DeleteCallback => Word::at(attributes::delete as *const ()),
                Step::KeyvalState => attributes::create_key(self, Width::Address),
                Step::IntegerKeyvalState => attributes::create_key(self, Width::Integer),
                _ => callbacks::convert(self, step, position),
            }
        }
    }
}

fn count_from_one(indices: &mut [i32]) {
    indices.iter_mut().filter(|index| **index != UNDEFINED).for_each(|index| *index += 1);
}
