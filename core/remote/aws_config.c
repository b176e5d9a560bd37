#include "remote/aws_config.h"

#include "base/io.h"
#include "remote/http.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

static const struct {
    const char *variable;
    const char *default_name;
} files[] = {
    [SM_AWS_CREDENTIALS_FILE] = {"AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"},
    [SM_AWS_CONFIG_FILE] = {"AWS_CONFIG_FILE", "~/.aws/config"},
};

static const struct {
    const char *name;
    const char *endpoint_variable;
    const char *endpoint_key;
} services[] = {
    [SM_AWS_S3] = {"s3", "AWS_ENDPOINT_URL_S3", "s3.endpoint_url"},
    [SM_AWS_STS] = {"sts", "AWS_ENDPOINT_URL_STS", "sts.endpoint_url"},
};

/* The state of parsing one file, in the dialect of Python's configparser. */
struct parser {
    struct sm_aws_config *config;
    enum sm_aws_file file;
    const char *section_type; /* null before the first section */
    const char *section_name;
    const char *parent_key; /* the last key that was not nested, or null */
    size_t parent_indent;
};

static char *trim_whitespace(char *text)
{
    size_t size = strlen(text += strspn(text, " \t"));

    while (size && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text;
}

static void start_section(struct parser *parser, char *name)
{
    char *separator = strpbrk(name = trim_whitespace(name), " \t");

    parser->section_type = "profile";
    if (parser->file == SM_AWS_CONFIG_FILE && separator) {
        *separator = '\0';
        parser->section_type = name;
        name = trim_whitespace(separator + 1);
        size_t size = strlen(name);
        if (size >= 2 && strchr("\"'", *name) && name[size - 1] == *name) {
            name[size - 1] = '\0';
            name++;
        }
    } else if (parser->file == SM_AWS_CONFIG_FILE && strcmp(name, "default") != 0) {
        parser->section_type = "other";
    }
    parser->section_name = name;
    parser->parent_key = nullptr;
    if (strcmp(parser->section_type, "profile") == 0 &&
        strcmp(name, parser->config->profile_name) == 0)
        parser->config->has_profile = true;
}

static int add_setting(struct parser *parser, char *key, const char *value, size_t indent,
                       struct sm_error *err)
{
    bool is_nested = parser->parent_key && indent > parser->parent_indent;
    struct sm_aws_setting setting = {parser->section_type, parser->section_name,
                                     is_nested ? parser->parent_key : nullptr, key, value};

    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!is_nested) {
        parser->parent_key = key;
        parser->parent_indent = indent;
    }
    return SM_PUSH(parser->config->settings[parser->file], err, setting);
}

static int parse_lines(struct parser *parser, char *text, const char *path, struct sm_error *err)
{
    for (size_t line_number = 1; text; line_number++) {
        char *line = strsep(&text, "\n");
        size_t indent = strspn(line, " \t");

        line = trim_whitespace(line);
        char *bracket = strrchr(line, ']'), *separator = strpbrk(line, "=:");
        if (!*line || *line == '#' || *line == ';')
            continue;
        if (*line == '[' && bracket) {
            *bracket = '\0';
            start_section(parser, line + 1);
        } else if (separator && parser->section_type) {
            *separator = '\0';
            if (add_setting(parser, trim_whitespace(line), trim_whitespace(separator + 1), indent,
                            err) < 0)
                return -1;
        } else if (!parser->parent_key || indent <= parser->parent_indent) {
            /* The line may hold a secret, so it is not quoted. */
            return sm_fail_in(err, EINVAL, path,
                              "line %zu is neither a [section] nor a 'key = value' inside one",
                              line_number);
        }
    }
    return 0;
}

static int load_file(struct sm_aws_config *config, enum sm_aws_file file, struct sm_error *err)
{
    const char *name = sm_get_environment_value(files[file].variable);
    const char *home = sm_get_environment_value("HOME");
    struct parser parser = {.config = config, .file = file};
    SM_AUTO_FREE struct sm_buffer path = {};

    if (!name)
        name = files[file].default_name;
    if (home && strncmp(name, "~/", 2) == 0)
        sm_buffer_printf(&path, "%s%s", home, name + 1);
    else
        sm_buffer_printf(&path, "%s", name);
    if (path.failed || access(path.data, F_OK) < 0)
        return sm_buffer_check(&path, err);
    if (sm_read_file(path.data, &config->texts[file], err) < 0)
        return -1;
    return parse_lines(&parser, config->texts[file].data, path.data, err);
}

int sm_aws_config_load(struct sm_aws_config *config, struct sm_error *err)
{
    const char *name = sm_get_environment_value("AWS_PROFILE");

    if (!name)
        name = sm_get_environment_value("AWS_DEFAULT_PROFILE");
    config->profile_name = sm_copy_string(name ? name : "default", err);
    if (!config->profile_name || load_file(config, SM_AWS_CREDENTIALS_FILE, err) < 0 ||
        load_file(config, SM_AWS_CONFIG_FILE, err) < 0)
        return -1;
    if (name && !config->has_profile)
        return sm_fail(err, EINVAL,
                       "the AWS profile '%s' is in neither the config file nor the credentials "
                       "file; check AWS_PROFILE",
                       SM_ESCAPED(name));
    return 0;
}

void sm_aws_config_free(struct sm_aws_config *config)
{
    for (size_t file = 0; file < SM_AWS_FILE_COUNT; file++) {
        sm_buffer_free(&config->texts[file]);
        free(config->settings[file].items);
    }
    free(config->profile_name);
    *config = (struct sm_aws_config){};
}

static bool has_key(const struct sm_aws_setting *setting, const char *key)
{
    if (!setting->parent_key)
        return strcmp(key, setting->key) == 0;
    size_t size = strlen(setting->parent_key);
    return strncmp(key, setting->parent_key, size) == 0 && key[size] == '.' &&
           strcmp(key + size + 1, setting->key) == 0;
}

/* The last occurrence of `key` in the section wins. */
static const char *find_value(const struct sm_aws_config *config, enum sm_aws_file file,
                              const char *section_type, const char *section_name, const char *key)
{
    for (size_t i = config->settings[file].count; i-- > 0;) {
        const struct sm_aws_setting *setting = &config->settings[file].items[i];
        if (has_key(setting, key) && strcmp(setting->section_type, section_type) == 0 &&
            strcmp(setting->section_name, section_name) == 0)
            return *setting->value ? setting->value : nullptr;
    }
    return nullptr;
}

const char *sm_aws_config_get_from_file(const struct sm_aws_config *config, enum sm_aws_file file,
                                        const char *key)
{
    return find_value(config, file, "profile", config->profile_name, key);
}

const char *sm_aws_config_get(const struct sm_aws_config *config, const char *variable,
                              const char *key)
{
    const char *value = variable ? sm_get_environment_value(variable) : nullptr;

    if (!value)
        value = sm_aws_config_get_from_file(config, SM_AWS_CREDENTIALS_FILE, key);
    return value ? value : sm_aws_config_get_from_file(config, SM_AWS_CONFIG_FILE, key);
}

const char *sm_aws_config_get_region(const struct sm_aws_config *config)
{
    const char *region = sm_get_environment_value("AWS_REGION");

    if (!region)
        region = sm_aws_config_get(config, "AWS_DEFAULT_REGION", "region");
    return region ? region : "us-east-1";
}

const char *sm_aws_config_get_endpoint(const struct sm_aws_config *config,
                                       enum sm_aws_service service)
{
    const char *ignore = sm_aws_config_get(config, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                                           "ignore_configured_endpoint_urls");
    const char *section = sm_aws_config_get(config, nullptr, "services");
    const char *url = sm_get_environment_value(services[service].endpoint_variable);

    if (ignore && strcasecmp(ignore, "true") == 0)
        return nullptr;
    if (!url)
        url = sm_get_environment_value("AWS_ENDPOINT_URL");
    if (!url && section)
        url = find_value(config, SM_AWS_CONFIG_FILE, "services", section,
                         services[service].endpoint_key);
    return url ? url : sm_aws_config_get(config, nullptr, "endpoint_url");
}

void sm_aws_config_format_endpoint(const struct sm_aws_config *config, enum sm_aws_service service,
                                   const char *region, struct sm_buffer *url)
{
    const char *endpoint = sm_aws_config_get_endpoint(config, service);

    if (endpoint)
        sm_buffer_printf(url, "%.*s", (int)strlen(endpoint) - (strchr(endpoint, '\0')[-1] == '/'),
                         endpoint);
    else
        sm_buffer_printf(url, "https://%s.%s.amazonaws.com%s", services[service].name, region,
                         strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
}
