/* The classes are heuristics over the ASCII prefix of a cell. */
#include "format/csv/type_inference.h"

/* No word in a list is longer. */
enum { MAX_WORD_SIZE = 16 };

enum { FIRST_YEAR = 1800, LAST_YEAR = 2100 };

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

void sm_csv_copy_text(const struct sm_csv_dialect *dialect, struct sm_bytes cell,
                      char text[SM_CSV_TEXT_SIZE])
{
    size_t width = sm_get_char_size(dialect->style);
    size_t size = 0;
    size_t kept = 0;

    for (size_t at = 0; at + width <= cell.size && size < SM_CSV_TEXT_SIZE - 1; at += width) {
        int character = sm_get_char_at(dialect->style, cell.data + at);
        bool is_padding = character <= ' ' || character == dialect->quoting.quote;

        if (is_padding && size == 0)
            continue;
        text[size++] = (char)(is_padding ? ' ' : character < 0x7f ? character : '~');
        kept = is_padding ? kept : size;
    }
    text[kept] = '\0';
}

static bool is_number(const char *text)
{
    const char *body = text + strspn(text, "+-$(");
    size_t size = strspn(body, DIGITS ".,' ");
    const char *rest = body + size;

    if (strcspn(body, DIGITS) >= size)
        return false;
    if ((*rest == 'e' || *rest == 'E') && rest[1])
        rest += 1 + strspn(rest + 1, "+-" DIGITS);
    return rest[strspn(rest, "%)")] == '\0';
}

static bool is_date(const char *text)
{
    return strspn(text, DIGITS) && strpbrk(text, "-/:") && !text[strspn(text, DIGITS "-/:.+ TZ")];
}

/* `list` is in lower case, with spaces around each word. */
static bool is_listed(const char *text, size_t size, const char *list)
{
    char word[MAX_WORD_SIZE + 2] = " ";

    if (size > MAX_WORD_SIZE || size == 0 || memchr(text, ' ', size))
        return false;
    for (size_t at = 0; at < size; at++)
        word[at + 1] = (char)(text[at] >= 'A' && text[at] <= 'Z' ? text[at] | ' ' : text[at]);
    word[size + 1] = ' ';
    for (const char *at = list + 1; (at = strchr(at, word[1])); at++)
        if (at[-1] == ' ' && strncmp(at - 1, word, size + 2) == 0)
            return true;
    return false;
}

static bool is_one_of(const char *text, const char *list)
{
    return is_listed(text, strlen(text), list);
}

enum sm_csv_cell_type sm_csv_infer_basic_type(const char *text)
{
    if (!text[0])
        return SM_CSV_EMPTY;
    if (is_number(text))
        return SM_CSV_NUMBER;
    if (is_date(text))
        return SM_CSV_DATE;
    return strnlen(text, 5) < 5 && is_one_of(text, " na n/a nan null \\n ? ") ? SM_CSV_MISSING
                                                                              : SM_CSV_WORDS;
}

/* Matches a number with a non-ASCII currency symbol or a comparison operator, a hexadecimal number,
 * or a space-separated list of numbers. */
static bool is_decorated_number(const char *text)
{
    char digits[SM_CSV_TEXT_SIZE] = "";
    size_t start = strspn(text, "~<>=- ");
    size_t size = strcspn(text + start, "~");
    size_t marks = strlen(text) - size;

    if (strchr(text, ' ') && strchr(text, '.') && !text[strspn(text, DIGITS ".+-eE ")])
        return true;
    if (text[0] == '0' && text[1] == 'x')
        return text[2] && !text[2 + strspn(text + 2, DIGITS "abcdefABCDEF")];
    memcpy(digits, text + start, size);
    return marks <= 4 && !text[start + size + strspn(text + start + size, "~")] &&
           is_number(digits);
}

/* Such as "5 Jan 2024", "Mon, 01-Jan-24 9:30 PM" and "2024-01-01 10:00:00 UTC". */
static bool is_textual_date(const char *text)
{
    static const char words[] =
        " jan feb mar apr may jun jul aug sep sept oct nov dec january february march april june "
        "july august september october november december mon tue wed thu fri sat sun monday "
        "tuesday wednesday thursday friday saturday sunday am pm utc gmt t z st nd rd th ";
    bool has_mark = strchr(text, ':');

    if (!strpbrk(text, DIGITS))
        return false;
    for (const char *at = text; *(at += strspn(at, DIGITS "-/:.,+ "));) {
        size_t size = strspn(at, LOWER UPPER);

        if (!is_listed(at, size, words))
            return false;
        has_mark |= size > 2;
        at += size;
    }
    return has_mark;
}

static bool is_address(const char *text)
{
    const char *at_sign = strchr(text, '@');
    const char *digest = text + (text[0] == '{');
    size_t size = strspn(digest, DIGITS "abcdefABCDEF-:");

    if (strchr(text, ' '))
        return false;
    if (strstr(text, "://") || strncmp(text, "www.", 4) == 0)
        return true;
    if (at_sign && at_sign > text && strchr(at_sign, '.'))
        return true;
    if (text[0] == '/' && strchr(text + 1, '/'))
        return true;
    return size >= 16 && (!digest[size] || digest[size] == '}');
}

enum sm_csv_cell_type sm_csv_infer_type(const char *text)
{
    enum sm_csv_cell_type type = sm_csv_infer_basic_type(text);

    if (type != SM_CSV_WORDS)
        return type;
    if (is_one_of(text, " - -- . none nil #n/a #div/0! #value! #ref! #num! #name? <na> nat inf "
                        "-inf infinity -infinity "))
        return SM_CSV_MISSING;
    if (is_one_of(text, " true false yes no t f "))
        return SM_CSV_BOOLEAN;
    if (strchr("~<>=-" DIGITS, text[0]) && is_decorated_number(text))
        return SM_CSV_NUMBER;
    if (is_textual_date(text))
        return SM_CSV_DATE;
    return is_address(text) ? SM_CSV_ADDRESS : SM_CSV_WORDS;
}

enum sm_csv_prose sm_csv_classify_prose(const struct sm_csv_dialect *dialect, struct sm_bytes cell,
                                        const char *text)
{
    size_t width = sm_get_char_size(dialect->style);
    size_t word_count = 1;
    int last = 0;

    for (; cell.size >= width; cell.size -= width) {
        last = sm_get_char_at(dialect->style, cell.data + cell.size - width);
        if (last > ' ' && last != '"' && last != '\'')
            break;
    }
    for (const char *at = text; *at; at++)
        word_count += at[0] == ' ' && at[1] != ' ';
    if (last == '?' || sm_ends_with(cell, sm_bytes_of("\uff1f")))
        return SM_CSV_QUESTION;
    if (last == '.' || last == '!' || sm_ends_with(cell, sm_bytes_of("\u3002")) ||
        sm_ends_with(cell, sm_bytes_of("\uff01")))
        return SM_CSV_STATEMENT;
    /* In a file of one column, the words may be columns that spaces separate. */
    if (word_count > 3 && dialect->has_columns)
        return SM_CSV_UNPUNCTUATED;
    return word_count > 2 || strstr(text, "~~~~~~") ? SM_CSV_PHRASE : SM_CSV_LABEL;
}

bool sm_csv_is_year(const char *text)
{
    long year = strspn(text, DIGITS) == 4 && !text[4] ? strtol(text, nullptr, 10) : 0;

    return year >= FIRST_YEAR && year <= LAST_YEAR;
}

bool sm_csv_is_common_name(const char *text)
{
    static const char names[] =
        " id key index name firstname lastname surname username title label class type kind "
        "category group code value count total amount price cost qty quantity score age sex gender "
        "weight height length size date day month year time timestamp description comment comments "
        "note notes text message status address city state country region email phone url path "
        "file filename source target sku product item sample gene chrom latitude longitude lat lon "
        "content color colour word question answer column field uuid version language author ";
    size_t size = strlen(text);
    size_t start = size;

    /* The last word of first_name, "First name" or firstName; but not of a sentence. */
    while (start && strchr(LOWER, text[start - 1]))
        start--;
    if (start == size)
        while (start && strchr(UPPER, text[start - 1]))
            start--;
    else if (start && strchr(UPPER, text[start - 1]))
        start--;
    return strchr(text, ' ') == strrchr(text, ' ') && (start == 0 || text[start - 1] != '.') &&
           is_listed(text + start, size - start, names);
}

bool sm_csv_is_unit(const char *text)
{
    static const char units[] =
        " s sec secs seconds ms us ns min minutes h hr hours days years yr m mm cm km nm um ft g "
        "kg mg lb lbs ml k degc degf deg degrees degrees_north degrees_east celsius rad pa hpa kpa "
        "mbar bar psi v mv ma w kw kwh hz khz mhz db ppm ppb rpm mph m/s km/h mg/l w/m2 % percent "
        "$ ~~ ~~~ usd eur gbp utc ~~c ~~f int integer float double string bool boolean numeric "
        "datetime yyyy-mm-dd hh:mm:ss ";
    size_t size = strlen(text);

    if (size > 1 &&
        ((text[0] == '[' && text[size - 1] == ']') || (text[0] == '(' && text[size - 1] == ')')))
        return is_listed(text + 1, size - 2, units);
    return is_listed(text, size, units);
}
