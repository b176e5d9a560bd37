/* Finds candidate mates by file name, and confirms them by the name of the first read. */
#include "dataset/pairing.h"

#include "boundary/mate_sync.h"
#include "dataset/mate_names.h"
#include "source/zip_member.h"

struct candidate {
    struct sm_file *file;
    const char *path;               /* of `file` */
    uint64_t first_name;            /* a digest; 0 if there is no read, or it cannot be read */
    struct sm_file *row[SM_I2 + 1]; /* by mate, if this is an R1 */
    bool is_paired;
};

struct pairing {
    struct sm_dataset *dataset;
    struct candidate *all;     /* by the files' numbers */
    struct candidate **sorted; /* by path */
    size_t count;
    bool is_rules_1;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(struct candidate *const *)a)->path, (*(struct candidate *const *)b)->path);
}

static int compare_first_names(const void *a, const void *b)
{
    uint64_t x = (*(struct candidate *const *)a)->first_name;
    uint64_t y = (*(struct candidate *const *)b)->first_name;

    return x != y ? (x > y) - (x < y) : compare_paths(a, b);
}

static struct candidate *find_mate(const struct pairing *pairing, const struct candidate *first,
                                   const struct sm_mate_guess *guess, enum sm_mate mate)
{
    char path[PATH_MAX];
    const struct candidate *key = &(struct candidate){.path = path};

    if (!sm_build_mate_path(first->path, guess, mate, path))
        return nullptr;
    struct candidate **found = bsearch(&key, (void *)pairing->sorted, pairing->count,
                                       sizeof(struct candidate *), compare_paths);
    return found && !(*found)->is_paired ? *found : nullptr;
}

static void add_mate(struct candidate *first, enum sm_mate mate, struct candidate *other)
{
    first->row[SM_R1] = first->file;
    first->row[mate] = other->file;
    first->is_paired = other->is_paired = true;
}

/* Conditions for accepting a guess: delimited markers, or the same first read name. */
enum { NEEDS_DELIMITED = 1, NEEDS_SAME_READ = 2 };

static void pair_by_name(const struct pairing *pairing, struct candidate *first, unsigned needs)
{
    struct sm_mate_guess guesses[SM_MAX_GUESSES];
    size_t count = pairing->is_rules_1 ? sm_guess_one_mate(first->path, guesses)
                                       : sm_guess_mates(first->path, guesses);

    for (size_t i = 0; i < count && !first->is_paired; i++) {
        struct candidate *second = find_mate(pairing, first, &guesses[i], SM_R2);

        if (!second || (needs & NEEDS_DELIMITED && !guesses[i].is_delimited) ||
            (needs & NEEDS_SAME_READ &&
             (!first->first_name || second->first_name != first->first_name)))
            continue;
        add_mate(first, SM_R2, second);
        for (enum sm_mate mate = SM_R3; mate <= SM_I2 && !pairing->is_rules_1; mate++) {
            struct candidate *other = find_mate(pairing, first, &guesses[i], mate);
            if (other)
                add_mate(first, mate, other);
        }
    }
}

/* Whether the path of `copy` extends the stem of `original`, as a_trimmed.fq does a.fq. */
static bool is_named_after(const struct candidate *copy, const struct candidate *original)
{
    const char *path = original->path;

    return strncmp(copy->path, path,
                   (size_t)(basename(path) - path) + strlen(original->file->name)) == 0;
}

/* Pairs two files of any names if only they start with a given read name, unless one is named as a
 * copy of the other. They keep their listing order. */
static void pair_by_reads(const struct pairing *pairing)
{
    struct candidate **sorted = pairing->sorted;

    qsort((void *)sorted, pairing->count, sizeof(struct candidate *), compare_first_names);
    for (size_t i = 0, end = 0; i < pairing->count; i = end) {
        while (end < pairing->count && sorted[end]->first_name == sorted[i]->first_name)
            end++;
        if (end - i == 2 && sorted[i]->first_name && !sorted[i]->is_paired &&
            !sorted[i + 1]->is_paired && !is_named_after(sorted[i], sorted[i + 1]) &&
            !is_named_after(sorted[i + 1], sorted[i]))
            add_mate(MIN(sorted[i], sorted[i + 1]), SM_R2, MAX(sorted[i], sorted[i + 1]));
    }
    qsort((void *)sorted, pairing->count, sizeof(struct candidate *), compare_paths);
}

static int read_first_name(void *context, size_t number, struct sm_error *err)
{
    struct candidate *candidate = &((struct pairing *)context)->all[number];

    /* Corruption is reported later, when the pair is verified. */
    if (candidate->file->error ||
        sm_mates_hash_first_name(candidate->file, &candidate->first_name, err) == 0)
        return 0;
    return err->code == EBADMSG ? 0 : -1;
}

static int find_pairs(struct pairing *pairing, struct sm_error *err)
{
    struct candidate *all = pairing->all;

    if (!pairing->is_rules_1 &&
        sm_dataset_for_each_file(pairing->dataset, read_first_name, pairing, err) < 0)
        return -1;
    qsort((void *)pairing->sorted, pairing->count, sizeof(struct candidate *), compare_paths);
    for (size_t i = 0; i < pairing->count; i++)
        pair_by_name(pairing, &all[i], NEEDS_DELIMITED | NEEDS_SAME_READ);
    for (size_t i = 0; i < pairing->count; i++)
        pair_by_name(pairing, &all[i], NEEDS_SAME_READ);
    pair_by_reads(pairing);
    /* Pair by file name alone; verification will report where the reads differ. */
    for (size_t i = 0; i < pairing->count; i++)
        if (pairing->is_rules_1 || !sm_is_named_unpaired(all[i].path))
            pair_by_name(pairing, &all[i], NEEDS_DELIMITED);
    if (pairing->count == 2 && !all[0].is_paired)
        add_mate(&all[0], SM_R2, &all[1]);
    return 0;
}

static void report_skipped(struct sm_dataset *dataset, const struct sm_file *file,
                           const char *reason)
{
    sm_notice(&dataset->io.runtime, "%s: left out, as %s", SM_ESCAPED(file->source.path), reason);
}

/* Fails for an unpaired file that should have a mate, since skipping it would lose a sample. Skips
 * empty files, and files of another format, such as FASTA adapters beside FASTQ reads. */
static int check_unpaired(const struct pairing *pairing, struct sm_error *err)
{
    bool has_pair = false;
    const struct sm_format *only_format = nullptr;

    for (const struct candidate *it = pairing->all; it < pairing->all + pairing->count; it++) {
        if (it->is_paired)
            only_format = !has_pair || only_format == it->file->format ? it->file->format : nullptr;
        has_pair |= it->is_paired;
    }
    for (const struct candidate *it = pairing->all; it < pairing->all + pairing->count; it++) {
        if (it->is_paired)
            continue;
        bool may_be_sample = !it->file->is_empty &&
                             (!only_format || it->file->error || it->file->format == only_format);
        if (pairing->is_rules_1 || !has_pair ||
            (may_be_sample && sm_is_named_as_mate(it->path) && !sm_is_named_unpaired(it->path)))
            return sm_fail_in(err, EBADMSG, it->path,
                              "it has no mate; --paired takes two files, or files named _R1 and "
                              "_R2, or _1 and _2, and --exclude leaves others out");
        report_skipped(pairing->dataset, it->file,
                       it->file->is_empty ? "it is empty" : "its reads have no mates");
    }
    return 0;
}

static int set_sample_name(struct sm_dataset *dataset, struct sm_file *const *row,
                           struct sm_error *err)
{
    const struct sm_source *source = &row[SM_R1]->source;
    const char *path = sm_source_get_zip_member(source) ? source->path : source->real_path;
    struct sm_bytes name = sm_get_sample_name(row[SM_R1]->source.path, row[SM_R2]->source.path);

    name.size = MIN(name.size, strlen(row[SM_R1]->name));
    /* Files named just R1 and R2 are in a directory named after their sample. */
    if (!name.size) {
        const char *end = strrchr(path, '/');
        const char *slash = memrchr(path, '/', (size_t)(end - path));
        const char *start = slash ? slash + 1 : path;
        name = start < end ? (struct sm_bytes){start, (size_t)(end - start)}
                           : sm_bytes_of(row[SM_R1]->name);
    }
    if (sm_string_pool_intern(&dataset->pool, &name, err) < 0)
        return -1;
    for (enum sm_mate mate = SM_R1; mate <= SM_I2; mate++)
        if (row[mate])
            row[mate]->name = name.data;
    return 0;
}

/* Every row must have the first one's mates. */
static int check_rows(const struct pairing *pairing, struct sm_error *err)
{
    struct sm_dataset *dataset = pairing->dataset;
    const struct candidate *first_row = nullptr;

    for (const struct candidate *it = pairing->all; it < pairing->all + pairing->count; it++) {
        if (!it->row[SM_R1])
            continue;
        first_row = first_row ? first_row : it;
        dataset->mate_count = 0;
        for (enum sm_mate mate = SM_R1; mate <= SM_I2; mate++) {
            if (!it->row[mate] != !first_row->row[mate])
                return sm_fail_in(
                    err, EBADMSG, (it->row[mate] ? first_row : it)->path,
                    "it has no %s, unlike %s; split them apart, or --exclude that mate",
                    sm_mate_name(mate), SM_ESCAPED((it->row[mate] ? it : first_row)->path));
            if (it->row[mate])
                dataset->mates[dataset->mate_count++] = mate;
        }
        if (set_sample_name(dataset, it->row, err) < 0)
            return -1;
    }
    return 0;
}

static void arrange_rows(const struct pairing *pairing)
{
    struct sm_dataset *dataset = pairing->dataset;

    dataset->files.count = 0;
    for (const struct candidate *it = pairing->all; it < pairing->all + pairing->count; it++) {
        for (size_t i = 0; it->row[SM_R1] && i < dataset->mate_count; i++)
            dataset->files.items[dataset->files.count++] = it->row[dataset->mates[i]];
        if (!it->is_paired)
            sm_file_free(it->file);
    }
}

/* A corrupt or empty file may hold reads that detection missed, so it is kept. */
static bool has_no_reads(const struct sm_file *file)
{
    return !file->format->has_mates && !file->error && !file->is_empty;
}

static int drop_other_files(struct sm_dataset *dataset, struct sm_error *err)
{
    size_t count = dataset->files.count;

    for (size_t i = 0; i < count; i++)
        if (has_no_reads(dataset->files.items[i]))
            report_skipped(dataset, dataset->files.items[i], "it holds no FASTQ or FASTA reads");
    sm_dataset_drop_files(dataset, has_no_reads);
    if (count && !dataset->files.count)
        return sm_fail(err, EBADMSG, "--paired needs FASTQ or FASTA, and the input has neither");
    return 0;
}

int sm_dataset_pair_files(struct sm_dataset *dataset, struct sm_error *err)
{
    if (drop_other_files(dataset, err) < 0)
        return -1;
    size_t count = dataset->files.count;
    SM_AUTO_FREE struct candidate *all = sm_new(count + 1, sizeof *all, err);
    SM_AUTO_FREE struct candidate **sorted = sm_new(count + 1, sizeof(struct candidate *), err);
    struct pairing pairing = {dataset, all, sorted, count,
                              .is_rules_1 = !dataset->settings.rules.matches_all_mates};

    if (!all || !sorted)
        return -1;
    for (size_t i = 0; i < count; i++) {
        all[i].file = dataset->files.items[i];
        all[i].path = all[i].file->source.path;
        sorted[i] = &all[i];
    }
    if (find_pairs(&pairing, err) < 0 || check_unpaired(&pairing, err) < 0 ||
        check_rows(&pairing, err) < 0)
        return -1;
    arrange_rows(&pairing);
    return 0;
}

void sm_dataset_notice_pairs(struct sm_dataset *dataset)
{
    struct sm_file *const *files = dataset->files.items;
    struct sm_mate_guess guesses[SM_MAX_GUESSES];
    char path[PATH_MAX];

    /* Mates are listed next to each other, or nearly. */
    for (size_t i = 0; i < dataset->files.count; i++) {
        size_t count =
            files[i]->format->has_mates ? sm_guess_mates(files[i]->source.path, guesses) : 0;

        for (size_t k = 0; k < count && guesses[k].is_delimited; k++) {
            if (!sm_build_mate_path(files[i]->source.path, &guesses[k], SM_R2, path))
                continue;
            for (size_t other = i + 1; other < MIN(dataset->files.count, i + 1 + SM_MAX_MATES);
                 other++) {
                if (strcmp(files[other]->source.path, path) != 0)
                    continue;
                sm_notice(&dataset->io.runtime,
                          "%s and %s look like mates, but are cut apart; --paired cuts them at the "
                          "same reads",
                          SM_ESCAPED(files[i]->source.path), SM_ESCAPED(path));
                return;
            }
        }
    }
}

int sm_dataset_check_mates(struct sm_dataset *dataset, uint64_t max_records, struct sm_error *err)
{
    if (dataset->mate_count == 1 || max_records <= dataset->verified_record_count)
        return 0;
    for (size_t i = 0; i < sm_get_row_count(dataset); i++) {
        struct sm_file_row row = sm_get_row(dataset, i);

        for (size_t mate = 1; mate < dataset->mate_count; mate++)
            if (sm_mates_check(row.files[0], row.files[mate], max_records, err) < 0)
                return -1;
    }
    dataset->verified_record_count = max_records;
    return 0;
}
