//! How a routine is exported.

/// The body has the call's site, which it passes on to C's function.
macro_rules! routines {
    (|$site:ident| $($($name:ident)|+ ($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        routines!(@one $site [$($name)+] ($($parameter: $type),*) $body);
    )*};
    (@one $site:ident [$name:ident $($twin:ident)?] ($($parameter:ident: $type:ty),*) $body:block) => {
        // The module puts the routine's name into profiles and stack traces.
        mod $name {
            use super::*;

            #[allow(unused_variables)]
            unsafe extern "C-unwind" fn body($($parameter: $type,)* $site: f64) {
                // SAFETY: these are the arguments of the call now running.
                unsafe { $body }
            }
            routines!(@symbols [$name $($twin)?] ($($parameter: $type),*));
        }
    };
    (@symbols [$($name:ident)+] $parameters:tt) => {
        $(symbol!($name, $parameters -> ());)+
    };
}

/// Those that only pass numbers on to a function of C's, and its result back.
macro_rules! plain_routines {
    ($($name:ident | $twin:ident = $module:ident::$function:ident($($parameter:ident),*),)*) => {
        routines! { |site| $(
            $name | $twin($($parameter: In,)* result: Out) {
                *result = c::$module::$function::body($(*$parameter,)* site)
            }
        )*}
    };
}

/// The same, with a name before the numbers.
macro_rules! named_routines {
    ($($name:ident | $twin:ident = $module:ident::$function:ident($($parameter:ident),*),)*) => {
        routines! { |site| $(
            $name | $twin(name: Chars, $($parameter: In,)* result: Out, length: usize) {
                *result = c::$module::$function::body(string(name, length).as_ptr(), $(*$parameter,)* site)
            }
        )*}
    };
}
