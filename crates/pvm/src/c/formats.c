/* pvm_packf and pvm_unpackf. Rust cannot define a function with a variable list of arguments. */

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define BAD_PARAMETER (-2)

typedef int Mover(void *values, int count, int stride);
Mover pvm_pkbyte, pvm_pkshort, pvm_pkushort, pvm_pkint, pvm_pkuint, pvm_pklong, pvm_pkulong, pvm_pkfloat, pvm_pkdouble,
    pvm_pkcplx, pvm_pkdcplx;
Mover pvm_upkbyte, pvm_upkshort, pvm_upkushort, pvm_upkint, pvm_upkuint, pvm_upklong, pvm_upkulong, pvm_upkfloat,
    pvm_upkdouble, pvm_upkcplx, pvm_upkdcplx;
int pvm_pkstr(char *), pvm_upkstr(char *), pvm_initsend(int), lpvmerr(const char *, int);

struct conversion {
    bool has_count, is_short, is_long, is_unsigned;
    int count, stride;
    char letter;
};

static int read_number(const char **format, va_list *arguments) {
    if (**format == '*') return ++*format, va_arg(*arguments, int);
    char *end;
    int number = (int)strtol(*format, &end, 10);
    *format = end;
    return number;
}

/* From just after the percent sign. */
static struct conversion read_conversion(const char **format, va_list *arguments) {
    struct conversion it = {.count = 1, .stride = 1};
    it.has_count = **format && strchr("*0123456789", **format);
    if (it.has_count) it.count = read_number(format, arguments);
    if (**format == '.') ++*format, it.stride = read_number(format, arguments);
    for (; **format && strchr("hlu", **format); ++*format) {
        it.is_short |= **format == 'h', it.is_long |= **format == 'l', it.is_unsigned |= **format == 'u';
    }
    if ((it.letter = **format)) ++*format;
    return it;
}

static Mover *choose(struct conversion it, bool packs) {
#define EITHER(type) (packs ? pvm_pk##type : pvm_upk##type)
    switch (it.letter) {
    case 'c': return EITHER(byte);
    case 'f': return it.is_long ? EITHER(double) : EITHER(float);
    case 'x': return it.is_long ? EITHER(dcplx) : EITHER(cplx);
    case 'd':
        if (it.is_unsigned) return it.is_long ? EITHER(ulong) : it.is_short ? EITHER(ushort) : EITHER(uint);
        return it.is_long ? EITHER(long) : it.is_short ? EITHER(short) : EITHER(int);
    default: return NULL;
    }
}

/* For a value that was passed as itself. */
static int pack_value(struct conversion it, Mover *pack, va_list *arguments) {
    union {
        char as_char;
        short as_short;
        int as_int;
        long as_long;
        float as_float;
        double as_double;
    } value;
    if (it.letter == 'c') value.as_char = (char)va_arg(*arguments, int);
    else if (it.letter == 'f' && it.is_long) value.as_double = va_arg(*arguments, double);
    else if (it.letter == 'f') value.as_float = (float)va_arg(*arguments, double);
    else if (it.is_long) value.as_long = va_arg(*arguments, long);
    else if (it.is_short) value.as_short = (short)va_arg(*arguments, int);
    else value.as_int = va_arg(*arguments, int);
    /* A stride of 0 has it read at once, even if the buffer is in place. */
    return pack(&value, 1, 0);
}

static int follow(const char *format, va_list given, bool packs) {
    va_list arguments;
    va_copy(arguments, given);
    int code = 0;
    while (code >= 0 && format && (format = strchr(format, '%'))) {
        ++format;
        struct conversion it = read_conversion(&format, &arguments);
        Mover *move = choose(it, packs);
        if (it.letter == '+' && packs) code = pvm_initsend(va_arg(arguments, int));
        else if (it.letter == 's') code = (packs ? pvm_pkstr : pvm_upkstr)(va_arg(arguments, char *));
        else if (!move) code = lpvmerr(packs ? "pvm_packf" : "pvm_unpackf", BAD_PARAMETER);
        else if (packs && !it.has_count && it.letter != 'x') code = pack_value(it, move, &arguments);
        else code = move(va_arg(arguments, void *), it.count, it.stride);
    }
    va_end(arguments);
    return code < 0 ? code : 0;
}

HIDDEN int muster_vpackf(const char *format, va_list arguments) { return follow(format, arguments, true); }

HIDDEN int muster_vunpackf(const char *format, va_list arguments) { return follow(format, arguments, false); }

HIDDEN int muster_packf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int code = follow(format, arguments, true);
    va_end(arguments);
    return code;
}

HIDDEN int muster_unpackf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int code = follow(format, arguments, false);
    va_end(arguments);
    return code;
}
