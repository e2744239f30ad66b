# A user's project, built against the installed copy.
cmake_minimum_required(VERSION 3.12)
project(user C)
if(WITH_FORTRAN)
  enable_language(Fortran)
endif()

find_package(Accrue 0.1 REQUIRED)

add_executable(user_c main.c job.c)
target_link_libraries(user_c Accrue::accrue)
if(WITH_FORTRAN)
  add_executable(user_fortran user.f90)
  target_link_libraries(user_fortran Accrue::accrue_f08)
endif()
