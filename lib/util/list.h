/* Intrusive doubly linked lists. */
#ifndef ACCRUE_UTIL_LIST_H
#define ACCRUE_UTIL_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A list's head, or a member's link. A link that is in no list points at itself. */
struct list {
    struct list *next, *prev;
};

#define LIST_INITIALIZER(name)                                                                     \
    {                                                                                              \
        &(name), &(name)                                                                           \
    }
#define container_of(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `link`, and no other member. */
#define list_for_each(link, head)                                                                  \
    for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head);       \
         (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *list)
{
    list->next = list->prev = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->prev = head->prev;
    link->next = head;
    head->prev->next = link;
    head->prev = link;
}

/* Harmless on a link that is in no list. */
static inline void list_remove(struct list *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

#endif
